#include "harness/records/metric.h"

#include <algorithm>
#include <cmath>

#include "harness/statistics/unpaired.h"

namespace nightbench {

Bands BandsFor(Metric metric, double old_value) {
  const auto widened = [&](Bands bands, double least_change) {
    const double factor = std::max(1.0, least_change / old_value / bands.change);
    return Bands{bands.change * factor, bands.same * factor, bands.min_deviation};
  };
  constexpr double kLeastSeconds = 0.02;
  constexpr double kLeastMegabytes = 2;
  if (metric == Metric::kCompile) return widened({0.10, 0.25, 0.02}, kLeastSeconds);
  if (metric == Metric::kMemory) return widened({0.03, 0.08, 0.005}, kLeastMegabytes);
  return {0.01, 0.025, 0.002};
}

void Apply(const Judgement& judgement, Change& change) {
  const auto& [mean, half_width, samples] = judgement.estimate;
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
  Apply(JudgeUnpaired(*against.value, *value, std::max(learned, spread),
                      BandsFor(metric, *against.value)),
        change);
  if (metric == Metric::kSpeedup && Moved(change.verdict)) {
    change.verdict = *change.change > 0 ? Verdict::kFaster : Verdict::kSlower;
  }
  return change;
}

}  // namespace nightbench
