#include "harness/report/pages/render.h"

#include <algorithm>
#include <inja/inja.hpp>

#include "harness/base/embedded.h"
#include "harness/process/capture.h"

namespace nightbench {
namespace {

using nlohmann::json;

std::string EscapeMarkdown(std::string_view text) {
  const auto in_word = [&](size_t at) {
    return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at]));
  };
  std::string escaped;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '<' || letter == '&') {
      escaped += letter == '<' ? "&lt;" : "&amp;";
      continue;
    }
    const bool marks_up = std::string_view("\\`*[]|#~$").find(letter) != text.npos ||
                          (letter == '_' && !(in_word(at - 1) && in_word(at + 1))) ||
                          (letter == '>' && at == 0);
    if (marks_up) escaped += '\\';
    escaped += letter;
    if (letter == '@') escaped += "&#8203;";  // Else an issue would notify whoever has that name.
  }
  return escaped;
}

enum class Place { kMarkup, kMarkdown, kCode };

void Escape(json& value, Place place) {
  if (value.is_string()) {
    auto& text = value.get_ref<std::string&>();
    text = AsText(text);
    if (place != Place::kMarkup) std::ranges::replace(text, '\n', ' ');
    if (place == Place::kMarkup) text = inja::htmlescape(text);
    if (place == Place::kMarkdown) text = EscapeMarkdown(text);
  } else if (value.is_structured()) {
    for (auto entry = value.begin(); entry != value.end(); ++entry) {
      const bool code = place == Place::kMarkdown && value.is_object() && entry.key() == "commands";
      Escape(*entry, code ? Place::kCode : place);
    }
  }
}

}  // namespace

std::string Render(const std::string& name, const json& view) {
  inja::Environment environment;
  environment.set_trim_blocks(true);
  environment.set_lstrip_blocks(true);
  environment.set_line_statement("\f");  // The default is Markdown's "##".
  environment.set_search_included_templates_in_files(false);
  environment.set_include_callback([&](const std::filesystem::path&, const std::string& part) {
    return environment.parse(kEmbeddedFiles.at(part));
  });
  json escaped = view;
  Escape(escaped, name.ends_with(".md") ? Place::kMarkdown : Place::kMarkup);
  return environment.render(kEmbeddedFiles.at(name), escaped);
}

}  // namespace nightbench
