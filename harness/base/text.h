#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nightbench {

std::string_view Trim(std::string_view text);
std::string Lowercase(std::string_view text);
std::string Replace(std::string_view text, std::string_view mark, std::string_view value);

// The pieces between separators, empty ones included. They point into `text`.
std::vector<std::string_view> Split(std::string_view text, char separator);

// The pieces between runs of white space. They point into `text`.
std::vector<std::string_view> Words(std::string_view text);

// Whether any of the shell's patterns, with `*`, `?` and `[...]`, matches the whole name.
bool MatchesAny(const std::string& name, const std::vector<std::string>& patterns);

// The number that the whole of `text` spells, white space around it aside.
template <typename Number>
std::optional<Number> ParseNumber(std::string_view text) {
  text = Trim(text);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// The known name that `name` most likely misspells, if any is close.
std::optional<std::string> NearestName(std::string_view name,
                                       const std::vector<std::string>& known);

// "unknown `what` 'name'; did you mean 'nearest'?", or a list of the known names if none is close.
std::string UnknownName(std::string_view what, std::string_view name,
                        const std::vector<std::string>& known);

// One word of a POSIX shell command line, quoted only where it has to be.
std::string ShellQuote(std::string_view word);
std::string ShellJoin(const std::vector<std::string>& words);

}  // namespace nightbench
