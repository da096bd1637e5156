#pragma once

#include <string>
#include <vector>

#include "harness/records/outcome.h"

namespace nightbench {

// A geomean carries no interval: stored figures and short compiles move it on a night when nothing
// changed. So a report calls it a change only where the rows' own verdicts bear it out.
struct JudgedGeomean : Geomean {
  Metric metric = Metric::kLatency;
  int moved = 0;  // The rows that were judged to have changed in this figure.
};

// Of each metric that has one.
std::vector<JudgedGeomean> GeomeansOf(const std::vector<Row>& rows);

std::string Headline(const JudgedGeomean& geomean);  // "+8.1%", or "no change found".
std::string Evidence(const JudgedGeomean& geomean);  // The figures, and how many rows changed.

}  // namespace nightbench
