#pragma once

#include "harness/measure/context.h"
#include "harness/measure/pairing.h"
#include "harness/statistics/effort.h"

namespace nightbench {

// The pairs of two sides for one purpose, kept in the history as they end.
class PairSeries {
 public:
  // Starts with the pairs that this night has already stored. `cold` pairs only compile.
  PairSeries(const MeasureContext& context, const Task& task, const std::string& purpose, Side* a,
             Side& b, bool cold = false);

  // The sides take turns to start first.
  void Extend(const PairLength& length = {});

  // Without the first few disturbed ones. Were all dropped, a throttled host would get no rows.
  const std::vector<Pair>& kept() const { return kept_; }
  int taken() const { return taken_; }
  int disturbed() const { return disturbed_; }
  const Side& b() const { return b_; }

  // Each is ln(b/a), less `order_effect` where b started second, and plus it where a did.
  std::vector<double> LogRatios(Metric metric, double order_effect = 0) const;
  double OrderEffect(Metric metric) const;
  std::vector<double> WorkerFigures(Sample Pair::* side, Metric metric) const;
  std::optional<double> MedianFigure(Sample Pair::* side, Metric metric) const;
  // The median over fresh workers with no cache, or else that of the side's first worker.
  std::optional<double> FirstResultSeconds(Sample Pair::* side) const;
  int CallsOfEachSide() const;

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
  // Of each kept pair, by metric. Verdicts read them again after every pair.
  std::vector<Figures> ratios_;
  int taken_ = 0;
  int disturbed_ = 0;
};

// How the latencies of these pairs scatter. It needs one that has two sides.
PairNoise NoiseOf(const std::vector<const Pair*>& pairs);

// Enough calls for stalls to show in the pair, as far as its time allows.
inline constexpr PairLength kLengthForStalls = {.wanted_calls = 400, .most_times = 30};

}  // namespace nightbench
