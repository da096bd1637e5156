#include "harness/report/short_names.h"

#include <filesystem>
#include <set>
#include <string_view>

#include <algorithm>
#include "harness/base/text.h"

namespace nightbench {

ShortNames::ShortNames(std::span<const Row> rows, std::span<const Finding> findings) {
  std::set<std::string_view> paths;
  for (const Row& row : rows) paths.insert(NameOf(row.task.subject));
  for (const Finding& finding : findings) {
    for (const Item& item : finding.items) paths.insert(item.model);
  }
  std::erase_if(paths, [](std::string_view model) { return !model.starts_with('/'); });

  std::map<std::string_view, int> paths_with_end;
  for (const std::string_view path : paths) {
    for (size_t at = 0; at != path.npos; at = path.find('/', at + 1))
      ++paths_with_end[path.substr(at)];
  }
  for (const std::string_view path : paths) {
    size_t at = path.rfind('/');
    while (at > 0 && paths_with_end[path.substr(at)] > 1) at = path.rfind('/', at - 1);
    if (at > 0) names_.emplace(path, path.substr(at + 1));
  }
}

std::string ShortNames::operator()(std::string text) const {
  if (text.find('/') == std::string::npos) return text;
  for (const auto& [path, name] : names_) {
    // A path may be the end of a longer one, which this must leave whole.
    for (size_t at = text.find(path); at != std::string::npos; at = text.find(path, at + 1)) {
      if (at == 0 || std::string_view(" \n\"").find(text[at - 1]) != std::string::npos) {
        text.replace(at, path.size(), name);
      }
    }
  }
  return text;
}

bool NamesModel(const std::string& typed, const std::string& model) {
  const std::string end = Lowercase(std::filesystem::path(typed).lexically_normal().native());
  const std::string name = Lowercase(model);
  // A model in a project is known by its path from the config, which the typed path may end in.
  const bool is_file = name.starts_with('/') || IsOnnxFile(name);
  return name == end ||
         (is_file && (("/" + name).ends_with("/" + end) ||
                      ("/" + name).ends_with("/" + end + ".onnx") || end.ends_with("/" + name)));
}

bool HasWords(const std::string& key, std::span<const std::string_view> words) {
  const std::string text = Lowercase(key) + " ";
  return std::ranges::all_of(words, [&](std::string_view word) {
    return text.find(" " + Lowercase(word) + " ") != std::string::npos;
  });
}

}  // namespace nightbench
