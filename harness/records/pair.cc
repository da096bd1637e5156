#include "harness/records/pair.h"

#include <cmath>

#include "harness/statistics/summary.h"

namespace nightbench {

std::optional<double> Figure(const Sample& sample, Metric metric) {
  double figure = 0;
  if (metric == Metric::kCompile) {
    figure = sample.compile_s.value_or(0);
  } else if (metric == Metric::kMemory) {
    figure = sample.peak_rss_mb;
  } else if (!sample.rounds.empty()) {
    std::vector<double> seconds;
    for (const auto& round : sample.rounds) seconds.push_back(Median(round));
    figure = 1e3 * Median(seconds);
  }
  return figure > 0 ? std::optional(figure) : std::nullopt;
}

std::optional<double> LogRatio(const Pair& pair, Metric metric) {
  if (!IsLatency(metric)) {
    const auto a = Figure(pair.a, metric);
    const auto b = Figure(pair.b, metric);
    return a && b ? std::optional(std::log(*b / *a)) : std::nullopt;
  }
  if (pair.a.rounds.empty()) return std::nullopt;
  std::vector<double> ratios;
  for (size_t i = 0; i < pair.a.rounds.size(); ++i) {
    ratios.push_back(std::log(Median(pair.b.rounds.at(i)) / Median(pair.a.rounds[i])));
  }
  return Median(ratios);
}

}  // namespace nightbench
