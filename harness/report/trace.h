#pragma once

#include <optional>
#include <span>
#include <vector>

#include "harness/history/history.h"

namespace nightbench {

inline constexpr int kTracedNights = 90;

// One figure of a row through its nights, ready to draw. Each list holds indexes of `values`.
struct Trace {
  std::vector<std::optional<double>> values;
  std::vector<size_t> steps;   // Where a new level starts.
  std::vector<size_t> builds;  // Where the build is another than the night before's.
  std::vector<size_t> hosts;
  double slope = 0;  // Of ln(value) a night, where a line fits better than any steps.
};

Trace TraceOf(std::span<const Point> points, Metric metric);

}  // namespace nightbench
