#pragma once

#include <set>

#include "harness/measure/context.h"
#include "harness/measure/side.h"
#include "harness/statistics/sequential.h"

namespace nightbench {

// The pairs of two sides for one purpose, kept in the history as they end.
class PairSeries {
 public:
  // Starts with the pairs that this night has already stored. `cold` pairs only compile.
  PairSeries(const MeasureContext& context, const Task& task, const std::string& purpose, Side* a,
             Side& b, bool cold = false);

  void Extend();

  // Without the first few disturbed ones. Were all dropped, a throttled host would get no rows.
  const std::vector<Pair>& kept() const { return kept_; }
  int taken() const { return taken_; }
  int disturbed() const { return disturbed_; }
  const Side& b() const { return b_; }

  std::vector<double> LogRatios(Metric metric) const;
  std::vector<double> WorkerFigures(Sample Pair::* side, Metric metric) const;
  std::optional<double> MedianFigure(Sample Pair::* side, Metric metric) const;

  // How many times faster `b` is than `a`. It needs a pair, and its 95% interval needs four.
  struct Ratio {
    double ratio;
    std::optional<std::array<double, 2>> interval;
  };
  Ratio Speedup() const;

 private:
  void Admit(Pair pair);

  const MeasureContext& context_;
  const Task& task_;
  Side* a_;
  Side& b_;
  bool cold_;
  std::string name_;
  std::vector<Pair> kept_;
  int taken_ = 0;
  int disturbed_ = 0;
};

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

  // Nothing if the workers do not report the metric.
  std::optional<Change> Result(Metric metric, double error_level) const;

  PairSeries screen;
  PairSeries confirm;

 private:
  // Without an error level, by the screening pairs alone.
  std::optional<Standing> Stand(Metric metric, std::optional<double> error_level) const;
  bool AnyNeeds(Stage stage, std::optional<double> error_level) const;
  Bands BandsOf(Metric metric) const;

  std::set<Metric> metrics_;
};

}  // namespace nightbench
