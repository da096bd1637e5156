#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/records/metric.h"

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

std::string_view UnitOf(Metric metric);  // As it follows a number: " ms".

// Each gives an empty cell for an absent figure.
std::string FormatNumber(std::optional<double> value, std::string_view unit = "");  // 3+ digits.
std::string FormatCount(std::optional<long> count);
std::string FormatPercent(std::optional<double> change);
std::string FormatInterval(const Change& change);
std::string FormatDuration(double seconds);

// Without control characters, which a worker's text could use to drive the terminal. Later lines
// start with `indent`.
std::string Printable(std::string_view text, std::string_view indent = "");

}  // namespace nightbench
