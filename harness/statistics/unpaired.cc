#include "harness/statistics/unpaired.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "harness/statistics/summary.h"

namespace nightbench {

double LearnNoise(std::span<const double> history) {
  constexpr size_t kMinNights = 5;
  if (history.size() < kMinNights) return 0;
  return StepNoise(Logarithms({history.begin(), history.end()}));
}

double SpreadOf(const std::vector<double>& figures) {
  constexpr double kLeast = 1e-3;
  // The median of a few workers is about twice as steady as one.
  return figures.size() < 3 ? 0 : std::max(kLeast, Deviation(Logarithms(figures)) / 2);
}

Judgement JudgeUnpaired(double change, double noise, const Bands& bands) {
  constexpr double kDeviations = 4;
  const double least = std::log1p(std::max(kMinUnpairedChange, bands.same));
  const double width = std::max(least, kDeviations * std::numbers::sqrt2 * noise);
  const Estimate estimate{change, width, 0};
  if (estimate.mean > width) return {Verdict::kSlower, estimate};
  if (estimate.mean < -width) return {Verdict::kFaster, estimate};
  const bool is_close = std::abs(estimate.mean) <= std::log1p(bands.same);
  return {is_close ? Verdict::kUnchanged : Verdict::kInconclusive, estimate};
}

bool JumpsBackAndForth(std::span<const double> steps) {
  constexpr size_t kWindow = 14;
  constexpr double kJump = 0.07;
  int jumps = 0;
  double previous = 0;
  for (double step : steps.last(std::min(steps.size(), kWindow))) {
    if (std::abs(step) < kJump || step * previous > 0) continue;
    ++jumps;
    previous = step;
  }
  return jumps >= 3;
}

}  // namespace nightbench
