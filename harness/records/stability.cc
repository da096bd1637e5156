#include "harness/records/stability.h"

#include <algorithm>
#include <cmath>

#include "harness/statistics/unpaired.h"

namespace nightbench {

void MarkIfJumping(Row& row, Series series) {
  const Change& latency = row.metrics[Metric::kLatency];
  const std::vector<double>& stored = series.values[Metric::kLatency];
  if (stored.empty() || !latency.change) return;
  std::vector<double> steps = series.unexplained_steps;
  if (!latency.paired || !Moved(latency.verdict)) {
    steps.push_back(std::log(*row[Metric::kLatency] / stored.back()));
  }
  if (!JumpsBackAndForth(steps)) return;
  row.unstable = true;
  row.notes.emplace_back("its latency jumps between levels from night to night");
  row.machine.reset();
  // Only a level that it has not visited before means anything.
  for (auto* changes : {&row.metrics, &row.drift}) {
    for (auto& [metric, change] : *changes) {
      const std::vector<double>& levels = series.values[metric];
      if (change.paired || !Moved(change.verdict) || levels.empty()) continue;
      const auto [lowest, highest] = std::ranges::minmax(levels);
      const double margin = 1 + kMinUnpairedChange;
      if (*change.new_value > lowest / margin && *change.new_value < highest * margin) {
        change.verdict = Verdict::kInconclusive;
      }
    }
  }
}

}  // namespace nightbench
