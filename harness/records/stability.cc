#include "harness/records/stability.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "harness/statistics/unpaired.h"

namespace nightbench {
namespace {

constexpr size_t kNightsRemembered = 14;

bool SameLevel(double a, double b) {
  return std::abs(std::log(a / b)) < std::log1p(kMinUnpairedChange);
}

bool HasVisited(std::span<const double> stored, double value) {
  return std::ranges::any_of(stored.last(std::min(stored.size(), kNightsRemembered)),
                             [&](double level) { return SameLevel(level, value); });
}

// A spike comes back once. A step to a new level after it makes no pattern.
bool ReturnsToItsLevels(std::vector<double> values, double tonight) {
  values.push_back(tonight);
  int returns = 0;
  for (size_t night = 1; night < values.size(); ++night) {
    returns += !SameLevel(values[night], values[night - 1]) &&
               HasVisited(std::span(values).first(night), values[night]);
  }
  return returns > 1;
}

// A step to a level that the row knew was taken for a jump. It is none if the row has now stayed
// there for three nights, and longer than ever before. Returns the last night before the step.
std::optional<size_t> BeforeLastingStep(std::span<const double> stored, double tonight) {
  constexpr size_t kLeastNights = 3;
  size_t start = stored.size();
  while (start > 0 && SameLevel(stored[start - 1], tonight)) --start;
  if (start == 0 || stored[start - 1] > tonight || !HasVisited(stored.first(start), tonight))
    return std::nullopt;
  size_t longest = 0, run = 0;
  std::vector<double> steps;
  for (size_t night = 0; night < start; ++night) {
    run = SameLevel(stored[night], tonight) ? run + 1 : 0;
    longest = std::max(longest, run);
    steps.push_back(
        std::log((night + 1 < stored.size() ? stored[night + 1] : tonight) / stored[night]));
  }
  const size_t nights = stored.size() + 1 - start;
  if (nights != std::max(kLeastNights, longest + 1) || !JumpsBackAndForth(steps))
    return std::nullopt;
  return start - 1;
}

}  // namespace

void MarkIfJumping(Row& row, Series series) {
  Change& latency = row.metrics[Metric::kLatency];
  const std::vector<double>& stored = series.values[Metric::kLatency];
  if (stored.empty() || !latency.change) return;
  const double tonight = *row[Metric::kLatency];
  if (const auto before = latency.paired ? std::nullopt : BeforeLastingStep(stored, tonight)) {
    const Reference level = {series.nights.at(*before), "", row.host, "", stored[*before]};
    latency = CompareUnpaired(Metric::kLatency, level, tonight, {}, row.task.resolution);
    latency.unexplained = true;
    return;
  }
  std::vector<double> steps = series.unexplained_steps;
  if (!latency.paired || !Moved(latency.verdict))
    steps.push_back(std::log(tonight / stored.back()));
  if (!JumpsBackAndForth(steps) || !ReturnsToItsLevels(stored, tonight)) return;
  row.unstable = true;
  row.notes.emplace_back("its latency jumps between levels from night to night");
  // Only a level that it has not visited before means anything.
  if (HasVisited(stored, tonight)) row.machine.reset();
  for (auto* changes : {&row.metrics, &row.drift}) {
    for (auto& [metric, change] : *changes) {
      if (!change.paired && Moved(change.verdict) &&
          HasVisited(series.values[metric], *change.new_value))
        change.verdict = Verdict::kInconclusive;
    }
  }
}

}  // namespace nightbench
