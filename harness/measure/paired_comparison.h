#pragma once

#include <set>

#include "harness/measure/pair_series.h"
#include "harness/statistics/sequential.h"

namespace nightbench {

// An old build against a new one, until every watched metric has its verdict.
class PairedComparison {
 public:
  PairedComparison(const MeasureContext& context, const Task& task, Side& old_side, Side& new_side,
                   bool cold);

  void Watch(Metric metric) { metrics_.insert(metric); }

  bool NeedsScreening() const;
  // How many metrics screening left for fresh pairs, and the largest change among them, in bands.
  int UnconfirmedCount() const;
  double LargestChange() const;
  bool NeedsConfirming(double error_level) const;
  // Whether a loss is so plain that it gets the few pairs for a verdict even past the budget.
  bool IsLargeLoss() const;

  // Adds a pair to `screen` or `confirm`, as long as the noise so far calls for.
  void Extend(Stage stage, double error_level = kScreenErrorLevel);

  // Nothing if the workers do not report the metric.
  std::optional<Change> Result(Metric metric, double error_level) const;

  PairSeries screen;
  PairSeries confirm;

 private:
  // Without an error level, by the screening pairs alone.
  std::optional<Standing> Stand(Metric metric, std::optional<double> error_level) const;
  bool AnyNeeds(Stage stage, std::optional<double> error_level) const;
  Bands BandsOf(Metric metric) const;

  int CheapestMultiple(Stage stage, double error_level) const;
  bool HasStalls() const;

  const Task& task_;
  std::set<Metric> metrics_;
};

}  // namespace nightbench
