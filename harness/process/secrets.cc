#include "harness/process/secrets.h"

#include <fmt/format.h>
#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "harness/base/text.h"
#include "harness/process/public_variables.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

constexpr size_t kShortestPart = 6;
constexpr size_t kShortestInsideAWord = 8;

bool IsInWord(unsigned char letter) { return std::isalnum(letter) != 0; }

// A program may split a header, a URL, JSON or a command line, each at other marks.
std::set<std::string_view> PartsOf(std::string_view value) {
  std::set<std::string_view> parts;
  for (const std::string_view kept : {"-_.+/=!#$%*~^|?&:@", "-_.+/=", "-_.+/", "-_.", ""}) {
    const auto belongs = [&](char letter) {
      return IsInWord(letter) || (letter & 0x80) != 0 || kept.find(letter) != kept.npos;
    };
    for (auto start = value.begin(); start != value.end();) {
      const auto end = std::find_if_not(start, value.end(), belongs);
      parts.emplace(start, end);
      start = std::find_if(end, value.end(), belongs);
    }
  }
  return parts;
}

// As JSON and Python write it between quotes, where that differs.
std::set<std::string> QuotedSpellings(std::string_view text) {
  std::set<std::string> spellings;
  for (const bool in_ascii : {false, true}) {
    const std::string quoted =
        nlohmann::json(text).dump(-1, ' ', in_ascii, nlohmann::json::error_handler_t::replace);
    spellings.insert(quoted.substr(1, quoted.size() - 2));
  }
  std::string as_bytes;
  for (const unsigned char letter : text)
    as_bytes += letter < 0x80 ? std::string(1, letter) : fmt::format("\\x{:02x}", letter);
  spellings.insert(as_bytes);
  spellings.erase(std::string(text));
  return spellings;
}

// What is left of a value without the files and folders that it names.
std::string WithoutPaths(const std::string& value, const fs::path& folder) {
  const auto exists = [&](std::string_view path) {
    std::error_code no_path;
    const bool is_one_word = path.find('/') == path.npos;
    return is_one_word ? fs::is_regular_file(folder / path, no_path)
                       : fs::exists(folder / path, no_path);
  };
  if (exists(value) || std::ranges::all_of(Split(value, ':'), exists)) return "";
  // Such as a log that has yet to be written.
  size_t slash = value.starts_with('/') ? value.rfind('/') : 0;
  while (slash > 0 && !exists(value.substr(0, slash))) slash = value.rfind('/', slash - 1);
  return slash > 0 ? value.substr(slash + 1) : value;
}

// The value of the first NAME=VALUE that looks like a secret.
std::string_view AssignedSecretIn(std::string_view text) {
  constexpr size_t kLongest = 4096;
  for (size_t equals = 0; (equals = text.find('=', equals + 1)) != text.npos;) {
    size_t name = equals;
    while (name > 0 && (IsInWord(text[name - 1]) || text[name - 1] == '_' || text[name - 1] == '-'))
      --name;
    if (equals - name < 3) continue;
    std::string_view value = text.substr(equals + 1, kLongest);
    value.remove_prefix(value.find_first_of("'\"") == 0);
    value = value.substr(0, value.find_first_of(" \t\r\n'\"&;"));
    if (LooksSecret(text.substr(name, equals - name), value)) return value;
  }
  return {};
}

// Such a secret may come from a file or a service, where we cannot know it.
std::string WithoutEvidentSecrets(std::string_view text) {
  std::string hidden(text);
  for (const auto first_in : {LoginIn, AssignedSecretIn}) {
    const std::string whole = std::exchange(hidden, "");
    std::string_view rest = whole;
    for (std::string_view secret; !(secret = first_in(rest)).empty();) {
      const size_t start = &secret.front() - &rest.front();
      hidden.append(rest.substr(0, start)).append("$SECRET");
      rest.remove_prefix(start + secret.size());
    }
    hidden.append(rest);
  }
  return hidden;
}

}  // namespace

std::string_view LoginIn(std::string_view text) {
  constexpr std::string_view kScheme = "://";
  constexpr size_t kLongest = 4096;
  for (size_t scheme = 0; (scheme = text.find(kScheme, scheme)) != text.npos;) {
    const bool is_ssh = text.substr(0, scheme).ends_with("ssh");
    scheme += kScheme.size();
    std::string_view rest = text.substr(scheme, kLongest);
    rest = rest.substr(0, std::min(rest.find_first_of(" \t\r\n\""), rest.find(kScheme)));
    // A password may hold a slash, though it should not. A port is only digits.
    const std::string_view authority = rest.substr(0, rest.find('/'));
    const size_t colon = authority.find(':');
    const bool goes_on = authority.find('@') == rest.npos && colon != rest.npos &&
                         !rest.starts_with('[') && !ParseNumber<int>(authority.substr(colon + 1));
    const size_t at = (goes_on ? rest : authority).rfind('@');
    if (at == rest.npos || at == 0) continue;
    const size_t password = colon < at ? colon + 1 : 0;
    if (rest[password] != '$' && !(password == 0 && is_ssh)) return rest.substr(0, at);
  }
  return {};
}

Secrets::Secrets(const Environment& secrets, const fs::path& folder, size_t shortest)
    : shortest_(shortest) {
  for (const auto& [name, whole] : secrets) {
    const std::string value = WithoutPaths(whole, folder);
    // A program may print a key line by line, or quote it as JSON and Python do.
    for (const std::string_view line : Split(value, '\n')) {
      Add(Trim(line), name);
      for (const std::string& quoted : QuotedSpellings(Trim(line))) Add(quoted, name);
    }
    const std::string_view login = LoginIn(value);
    Add(login.substr(login.find(':') + 1), name);
    for (const std::string_view part : PartsOf(value)) {
      if (part.size() < kShortestPart) continue;
      Add(part, name);
      for (const std::string& quoted : QuotedSpellings(part)) Add(quoted, name);
    }
  }
}

void Secrets::Add(std::string_view text, const std::string& name) {
  if (text.size() >= shortest_)
    spellings_.emplace(text.substr(0, kShortest), Spelling{std::string(text), name});
}

const Secrets::Spelling* Secrets::LongestAt(std::string_view text, size_t at) const {
  const Spelling* longest = nullptr;
  const auto [first, last] = spellings_.equal_range(std::string(text.substr(at, kShortest)));
  for (auto entry = first; entry != last; ++entry) {
    const std::string& spelt = entry->second.text;
    if (!text.substr(at).starts_with(spelt)) continue;
    const size_t end = at + spelt.size();
    const bool is_inside_a_word =
        (at > 0 && IsInWord(text[at - 1])) || (end < text.size() && IsInWord(text[end]));
    if (is_inside_a_word && spelt.size() < kShortestInsideAWord) continue;
    if (longest == nullptr || spelt.size() > longest->text.size()) longest = &entry->second;
  }
  return longest;
}

std::string Secrets::Masked(std::string_view text) const {
  if (spellings_.empty()) return WithoutEvidentSecrets(text);
  std::string masked;
  size_t hidden_until = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    // Values may overlap, so the search goes on inside one.
    const Spelling* found = LongestAt(text, at);
    if (at >= hidden_until) masked += found ? "$" + found->name : std::string(1, text[at]);
    if (found) hidden_until = std::max(hidden_until, at + found->text.size());
  }
  return WithoutEvidentSecrets(masked);
}

}  // namespace nightbench
