#include "harness/report/geomeans.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/report/figures.h"

namespace nightbench {
namespace {

bool MovedIn(const Row& row, Metric metric) {
  // A speedup has no verdict of its own to go by.
  if (metric == Metric::kSpeedup) {
    return MovedIn(row, Metric::kLatency) || MovedIn(row, Metric::kBaseline);
  }
  const auto change = row.metrics.find(metric);
  return change != row.metrics.end() && Moved(change->second.verdict);
}

}  // namespace

std::vector<JudgedGeomean> GeomeansOf(const std::vector<Row>& rows) {
  std::vector<JudgedGeomean> geomeans;
  for (Metric metric : AllMetrics()) {
    const auto geomean = GeomeanOf(rows, metric);
    if (!geomean) continue;
    const int moved = std::ranges::count_if(rows, [&](const Row& row) {
      const auto change = row.metrics.find(metric);
      return change != row.metrics.end() && change->second.change && MovedIn(row, metric);
    });
    geomeans.push_back({*geomean, metric, moved});
  }
  return geomeans;
}

std::string Headline(const JudgedGeomean& geomean) {
  return geomean.moved > 0 ? FormatPercent(geomean.change) : "no change found";
}

std::string Evidence(const JudgedGeomean& geomean) {
  const std::string_view unit = InfoOf(geomean.metric).unit;
  return fmt::format("{} -> {}; {} of {} rows changed", FormatNumber(geomean.old_value, unit),
                     FormatNumber(geomean.new_value, unit), geomean.moved, geomean.rows);
}

}  // namespace nightbench
