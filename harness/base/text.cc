#include "harness/base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace nightbench {
namespace {

constexpr std::string_view kWhiteSpace = " \t\r\n";

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter != to[i - 1]);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view Trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kWhiteSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kWhiteSpace) + 1);
}

std::string Lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = std::tolower(static_cast<unsigned char>(letter));
  return lower;
}

std::string Replace(std::string_view text, std::string_view mark, std::string_view value) {
  std::string result;
  for (size_t at = 0; (at = text.find(mark)) != text.npos; text.remove_prefix(at + mark.size())) {
    result.append(text.substr(0, at)).append(value);
  }
  return result.append(text);
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (;;) {
    const size_t end = text.find(separator);
    pieces.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::vector<std::string_view> Words(std::string_view text) {
  std::vector<std::string_view> words;
  while (!(text = Trim(text)).empty()) {
    words.push_back(text.substr(0, text.find_first_of(kWhiteSpace)));
    text.remove_prefix(words.back().size());
  }
  return words;
}

bool MatchesAny(const std::string& name, const std::vector<std::string>& patterns) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  });
}

std::optional<std::string> NearestName(std::string_view name,
                                       const std::vector<std::string>& known) {
  const std::string typed = Lowercase(name);
  std::optional<std::string> nearest;
  size_t least = std::string::npos;
  for (const std::string& candidate : known) {
    const std::string lower = Lowercase(candidate);
    const size_t distance = EditDistance(typed, lower);
    const bool close = distance <= std::max<size_t>(2, lower.size() / 3) && distance < lower.size();
    const bool shortened = typed.size() >= 2 && lower.find(typed) != std::string::npos;
    if ((close || shortened) && distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string UnknownName(std::string_view what, std::string_view name,
                        const std::vector<std::string>& known) {
  if (const auto nearest = NearestName(name, known)) {
    return fmt::format("unknown {} '{}'; did you mean '{}'?", what, name, *nearest);
  }
  return fmt::format("unknown {} '{}'; known: {}", what, name, fmt::join(known, ", "));
}

std::string ShellQuote(std::string_view word) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) || std::string_view("_-+.,/:@").find(letter) != std::string::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  return fmt::format("'{}'", fmt::join(Split(word, '\''), R"('\'')"));
}

std::string ShellJoin(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + ShellQuote(word);
  return line;
}

}  // namespace nightbench
