#pragma once

#include <span>
#include <vector>

namespace nightbench {

// What best explains a history: steps, a steady slope, or neither.
struct Trend {
  std::vector<size_t> steps;  // The index of the first value of each new level.
  double slope = 0;           // Of ln(value), a point. Non-zero only if a line beats any steps.

  bool flat() const { return steps.empty() && slope == 0; }
};

// Fits piecewise-constant medians to positive values, oldest first. Takes quadratic time.
Trend FindTrend(std::span<const double> history);

}  // namespace nightbench
