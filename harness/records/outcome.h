#pragma once

#include <optional>
#include <vector>

#include "harness/base/error.h"
#include "harness/records/night.h"

namespace nightbench {

// What a command that measures or compares has to report.
struct Outcome {
  std::optional<Night> night;
  std::vector<Row> rows;
  std::vector<Finding> findings;
};

// Geometric means over the rows that have the figure on both nights.
struct Geomean {
  int rows = 0;
  double old_value = 0;
  double new_value = 0;
  double change = 0;  // From the pairs where there are any, so not quite new/old - 1.
};

std::optional<Geomean> GeomeanOf(const std::vector<Row>& rows, Metric metric);

ExitStatus ExitStatusOf(const Outcome& outcome, bool count_older_findings = false);

}  // namespace nightbench
