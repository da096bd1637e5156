#include "harness/records/metric.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "harness/statistics/unpaired.h"

namespace nightbench {

Bands BandsFor(Metric metric, double old_value, double resolution) {
  constexpr double kMostPairs = 1000;
  const MetricInfo& info = InfoOf(metric);
  const double scale = info.follows_resolution ? resolution / kDefaultResolution : 1;
  const double finer = std::min(1.0, scale);
  const double factor = std::max(scale, info.least_change / old_value / info.bands.change);
  return {
      info.bands.change * factor, info.bands.same * factor, info.bands.min_deviation * finer,
      static_cast<int>(std::min(kMostPairs, std::round(info.bands.most_pairs / (finer * finer))))};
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
  if (change.change && metric != Metric::kSpeedup && !InfoOf(metric).adds_to)
    change.verdict = Verdict::kUnchanged;
  if (Moved(change.verdict)) change.verdict = Verdict::kInconclusive;
}

Change CompareUnpaired(Metric metric, const Reference& against, std::optional<double> value,
                       const Series& series, double resolution, double spread) {
  Change change =
      NotCompared(against.value ? Verdict::kNotComparable : Verdict::kNew, against, value);
  if (!(against.value > 0 && value > 0)) return change;
  const auto history = series.values.find(metric);
  const double learned = history == series.values.end() ? 0 : LearnNoise(history->second);
  const double cost = Cost(metric, std::log(*value / *against.value));
  const Bands bands = BandsFor(metric, *against.value, resolution);
  Apply(metric, JudgeUnpaired(cost, std::max(learned, spread), bands), change);
  // One spike of the host can make or spare a night's tail. Only a doubling counts, once its noise
  // is known.
  const bool is_sure = cost > std::numbers::ln2 && std::max(learned, spread) > 0;
  if (InfoOf(metric).adds_to && Moved(change.verdict) && !is_sure)
    change.verdict = Verdict::kInconclusive;
  return change;
}

}  // namespace nightbench
