#include "harness/records/metric.h"

#include <algorithm>
#include <cmath>

#include "harness/statistics/unpaired.h"

namespace nightbench {

Bands BandsFor(Metric metric, double old_value) {
  const MetricInfo& info = InfoOf(metric);
  const double factor = std::max(1.0, info.least_change / old_value / info.bands.change);
  return {info.bands.change * factor, info.bands.same * factor, info.bands.min_deviation};
}

double Cost(Metric metric, double log_ratio) {
  return InfoOf(metric).higher_is_better ? -log_ratio : log_ratio;
}

void Apply(Metric metric, const Judgement& judgement, Change& change) {
  const auto& [cost, half_width, samples] = judgement.estimate;
  const double mean = Cost(metric, cost);
  change.verdict = judgement.verdict;
  change.change = std::expm1(mean);
  change.interval = {std::expm1(mean - half_width), std::expm1(mean + half_width)};
  if (!std::isfinite(change.interval->back())) change.interval.reset();
  change.pairs = samples;
}

Change NotCompared(Verdict verdict, const Reference& against, std::optional<double> value) {
  return {against.value, value, std::nullopt, std::nullopt, verdict, false, 0, against};
}

void ClearSameBuild(Metric metric, Change& change) {
  // A speedup also depends on the baseline's build, which may differ.
  if (change.change && metric != Metric::kSpeedup) change.verdict = Verdict::kUnchanged;
  if (Moved(change.verdict)) change.verdict = Verdict::kInconclusive;
}

Change CompareUnpaired(Metric metric, const Reference& against, std::optional<double> value,
                       const Series& series, double spread) {
  Change change =
      NotCompared(against.value ? Verdict::kNotComparable : Verdict::kNew, against, value);
  if (!(against.value > 0 && value > 0)) return change;
  const auto history = series.values.find(metric);
  const double learned = history == series.values.end() ? 0 : LearnNoise(history->second);
  const double cost = Cost(metric, std::log(*value / *against.value));
  Apply(metric, JudgeUnpaired(cost, std::max(learned, spread), BandsFor(metric, *against.value)),
        change);
  return change;
}

}  // namespace nightbench
