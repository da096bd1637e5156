#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/statistics/verdict.h"

namespace nightbench {

struct Sample;
struct Pair;
enum class Kind;

// A position in the table of metrics.
enum class Metric { kLatency, kBaseline, kSpeedup, kCompile, kMemory, kTail };

// The smallest change in latency, in percent, that a row catches 19 times in 20.
inline constexpr double kDefaultResolution = 3;

// Rows, the history, findings and reports all follow the table in metric_table.cc.
struct MetricInfo {
  std::string name;
  std::string field;  // The row's key in JSON.
  std::string unit;   // As it follows a number.
  bool higher_is_better = false;
  bool needs_baseline = false;
  bool is_time = true;  // So it follows the host's speed.
  // The kind of finding that a loss raises. Without one, the metric is only reported.
  std::optional<Kind> loss{};
  Bands bands;  // At the default resolution.
  bool follows_resolution = false;
  // A metric that moves with another, and is judged for what it adds. Its noise gets no pairs.
  std::optional<Metric> adds_to{};
  double least_change = 0;  // In its unit. Less than this is no matter.
  // The figure of one worker, or 0 if it gave none.
  double (*of_sample)(const Sample&) = nullptr;
  // ln(b/a), where a pair says more than its two figures do.
  double (*of_pair)(const Pair&) = nullptr;
};

const MetricInfo& InfoOf(Metric metric);
const std::vector<Metric>& AllMetrics();
const std::vector<Metric>& JudgedMetrics();  // Those whose loss is a finding.
std::vector<Metric> MetricsOfOneBackend();   // Those of them that need no baseline.

// A figure for each metric, where there is one.
class Figures {
 public:
  std::optional<double>& operator[](Metric metric) { return values_[static_cast<size_t>(metric)]; }
  std::optional<double> operator[](Metric metric) const {
    return values_[static_cast<size_t>(metric)];
  }

 private:
  std::vector<std::optional<double>> values_ = decltype(values_)(AllMetrics().size());
};

inline bool IsLatency(Metric metric) {
  return metric == Metric::kLatency || metric == Metric::kBaseline;
}

// The bands widen for a figure so small that a fraction of it would be no matter.
Bands BandsFor(Metric metric, double old_value, double resolution = kDefaultResolution);

// A figure that others are compared with, and where it came from.
struct Reference {
  std::string night;
  std::string build;
  std::string host;
  std::string workload;
  std::optional<double> value;
};

// One metric against a reference. `change` and `interval` are new/old - 1.
struct Change {
  std::optional<double> old_value;
  std::optional<double> new_value;
  std::optional<double> change;
  std::optional<std::array<double, 2>> interval;
  Verdict verdict = Verdict::kNew;
  bool paired = false;
  int pairs = 0;
  Reference against;
  int calls = 0;             // Of each side, that a paired verdict on times rests on.
  bool unexplained = false;  // Nothing known has changed, so only the stored figure can show it.
};

// Sets the verdict, the change, the interval and the count of pairs. The judgement is of the
// metric's cost, as Cost gives it.
void Apply(Metric metric, const Judgement& judgement, Change& change);

// ln(new/old), turned so that more is worse.
double Cost(Metric metric, double log_ratio);

// Both figures, and no change between them.
Change NotCompared(Verdict verdict, const Reference& against, std::optional<double> value);

// For figures of one and the same build: whatever moved them, it was not the code.
void ClearSameBuild(Metric metric, Change& change);

// A row's stored figures on one host, oldest first.
struct Series {
  std::vector<std::string> nights;
  std::map<Metric, std::vector<double>> values;  // A night without the figure adds none.
  std::vector<double> unexplained_steps;  // ln(latency/previous), unless build or host made it.
};

// Compares with a stored figure. `spread` is the deviation of ln(figure) seen tonight, if any.
Change CompareUnpaired(Metric metric, const Reference& against, std::optional<double> value,
                       const Series& series, double resolution, double spread = 0);

}  // namespace nightbench
