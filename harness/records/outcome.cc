#include "harness/records/outcome.h"

#include <algorithm>
#include <cmath>

namespace nightbench {

std::optional<Geomean> GeomeanOf(const std::vector<Row>& rows, Metric metric) {
  Geomean sums;
  for (const Row& row : rows) {
    const auto found = row.metrics.find(metric);
    if (found == row.metrics.end() || !found->second.change) continue;
    ++sums.rows;
    sums.old_value += std::log(found->second.old_value.value());
    sums.new_value += std::log(found->second.new_value.value());
    sums.change += std::log1p(*found->second.change);
  }
  if (sums.rows == 0) return std::nullopt;
  return Geomean{sums.rows, std::exp(sums.old_value / sums.rows),
                 std::exp(sums.new_value / sums.rows), std::expm1(sums.change / sums.rows)};
}

ExitStatus ExitStatusOf(const Outcome& outcome, bool count_older_findings) {
  if (outcome.night && outcome.night->state == NightState::kIncomplete)
    return ExitStatus::kUnfinished;
  const auto skipped = [](const Row& row) { return row.status == Status::kSkipped; };
  if (std::ranges::any_of(outcome.rows, skipped)) return ExitStatus::kUnfinished;
  const auto unexpected = [](const Row& row) { return Failed(row) && !row.expected; };
  const auto counts = [&](const Finding& finding) {
    return (IsLoss(finding.kind) || finding.kind == Kind::kFailure) &&
           (finding.is_new || count_older_findings);
  };
  return std::ranges::any_of(outcome.rows, unexpected) ||
                 std::ranges::any_of(outcome.findings, counts)
             ? ExitStatus::kFindings
             : ExitStatus::kClean;
}

}  // namespace nightbench
