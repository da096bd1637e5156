#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <unordered_map>

#include "harness/process/environment.h"

namespace nightbench {

// "user:password" in the first URL of the text; empty if it has none.
std::string_view LoginIn(std::string_view text);

// Hides the values of some variables in text that is stored or shown.
class Secrets {
 public:
  static constexpr size_t kShortest = 4;  // Hiding less would garble a text and protect nothing.

  // The name of a file that exists is not hidden. Relative ones start from `folder`.
  explicit Secrets(const Environment& secrets, const std::filesystem::path& folder = {},
                   size_t shortest = kShortest);

  // With $NAME in place of each value, and of each part that a program might take out of one. The
  // login of any URL is hidden too, and so is the value in a text like "password=...".
  std::string Masked(std::string_view text) const;

 private:
  struct Spelling {
    std::string text;
    std::string name;
  };
  void Add(std::string_view text, const std::string& name);
  const Spelling* LongestAt(std::string_view text, size_t at) const;

  size_t shortest_;
  std::unordered_multimap<std::string, Spelling> spellings_;  // By their first letters.
};

}  // namespace nightbench
