#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/statistics/verdict.h"

namespace nightbench {

enum class Metric { kLatency, kBaseline, kSpeedup, kCompile, kMemory };

inline constexpr std::array kMetrics = {Metric::kLatency, Metric::kBaseline, Metric::kSpeedup,
                                        Metric::kCompile, Metric::kMemory};

// Speedup is only reported: it stays flat when both sides slow down.
inline constexpr std::array kJudgedMetrics = {Metric::kLatency, Metric::kBaseline, Metric::kCompile,
                                              Metric::kMemory};

inline bool IsLatency(Metric metric) {
  return metric == Metric::kLatency || metric == Metric::kBaseline;
}

// The bands widen for a figure so small that a fraction of it would be no matter.
Bands BandsFor(Metric metric, double old_value);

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
};

// Sets the verdict, the change, the interval and the count of pairs.
void Apply(const Judgement& judgement, Change& change);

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
                       const Series& series, double spread = 0);

}  // namespace nightbench
