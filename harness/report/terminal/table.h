#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nightbench {

// Aligned columns for a terminal. A column with no text in any row is left out.
class Table {
 public:
  // A heading that starts with '>' aligns its column to the right.
  explicit Table(std::vector<std::string> headings) : lines_{std::move(headings)} {}

  void Add(std::vector<std::string> cells) { lines_.push_back(std::move(cells)); }
  std::string Format() const;

 private:
  std::vector<std::vector<std::string>> lines_;
};

// Without control characters, which a worker's text could use to drive the terminal. Later lines
// start with `indent`.
std::string Printable(std::string_view text, std::string_view indent = "");

}  // namespace nightbench
