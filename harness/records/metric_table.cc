#include <algorithm>

#include "harness/records/finding.h"
#include "harness/records/metric.h"
#include "harness/records/pair.h"

namespace nightbench {
namespace {

constexpr Bands kLatencyBands = {.change = 0.01, .same = 0.025, .min_deviation = 0.002};

// In the order of the enumerators. An entry that no code names needs none.
const std::vector<MetricInfo>& Table() {
  static const std::vector<MetricInfo> kTable = {
      {.name = "latency",
       .field = "latency_ms",
       .unit = " ms",
       .loss = Kind::kRegression,
       .bands = kLatencyBands,
       .follows_resolution = true,
       .of_sample = TypicalCallMs,
       .of_pair = TypicalLogRatio},
      {.name = "baseline",
       .field = "baseline_ms",
       .unit = " ms",
       .needs_baseline = true,
       .loss = Kind::kRegression,
       .bands = kLatencyBands,
       .follows_resolution = true,
       .of_sample = TypicalCallMs,
       .of_pair = TypicalLogRatio},
      // It is only reported, as it stays flat when both sides slow down.
      {.name = "speedup",
       .field = "speedup",
       .unit = "x",
       .higher_is_better = true,
       .needs_baseline = true,
       .is_time = false,
       .bands = kLatencyBands},
      {.name = "compile",
       .field = "compile_s",
       .unit = " s",
       .loss = Kind::kCompileTime,
       .bands = {.change = 0.10, .same = 0.25, .min_deviation = 0.02},
       .least_change = 0.02,
       .of_sample = [](const Sample& sample) { return sample.compile_s.value_or(0); }},
      {.name = "memory",
       .field = "peak_rss_mb",
       .unit = " MB",
       .is_time = false,
       .loss = Kind::kMemory,
       .bands = {.change = 0.03, .same = 0.08, .min_deviation = 0.005},
       .least_change = 2,
       .of_sample = [](const Sample& sample) { return sample.peak_rss_mb; }},
      {.name = "tail",
       .field = "tail_ms",
       .unit = " ms",
       .loss = Kind::kRegression,
       .bands = {.change = 0.10, .same = 0.25, .min_deviation = 0.01},
       .adds_to = Metric::kLatency,
       .least_change = 0.01,
       .of_sample = SlowestTenthMs},
  };
  return kTable;
}

std::vector<Metric> Listed(bool only_judged) {
  std::vector<Metric> metrics;
  for (size_t i = 0; i < Table().size(); ++i) {
    if (!only_judged || Table()[i].loss) metrics.push_back(static_cast<Metric>(i));
  }
  return metrics;
}

}  // namespace

const MetricInfo& InfoOf(Metric metric) { return Table().at(static_cast<size_t>(metric)); }

const std::vector<Metric>& AllMetrics() {
  static const std::vector<Metric> kAll = Listed(/*only_judged=*/false);
  return kAll;
}

const std::vector<Metric>& JudgedMetrics() {
  static const std::vector<Metric> kJudged = Listed(/*only_judged=*/true);
  return kJudged;
}

std::vector<Metric> MetricsOfOneBackend() {
  std::vector<Metric> metrics = JudgedMetrics();
  std::erase_if(metrics, [](Metric metric) { return InfoOf(metric).needs_baseline; });
  return metrics;
}

}  // namespace nightbench
