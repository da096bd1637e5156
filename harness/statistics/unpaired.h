#pragma once

#include <span>
#include <vector>

#include "harness/statistics/verdict.h"

namespace nightbench {

// Two figures from different nights also differ by the machine's mood, so only a change of 5% or
// more, and four deviations above the row's noise, counts.
inline constexpr double kMinUnpairedChange = 0.05;

// Shared hosts move a single row by a tenth from one night to the next. This is too far for that.
inline constexpr double kMinUnexplainedChange = 0.2;

// The deviation of ln(figure) between nights, from the row's stored figures. Too short a history
// gives 0.
double LearnNoise(std::span<const double> history);

// The same for the median of tonight's workers, from their figures. Fewer than three give 0.
double SpreadOf(const std::vector<double>& figures);

// `change` is ln(new/old), and `noise` the deviation of ln(figure).
Judgement JudgeUnpaired(double change, double noise, const Bands& bands);

// Whether the last steps, each ln(figure/previous), keep jumping up and down. A regression and its
// fix are two jumps; it takes three.
bool JumpsBackAndForth(std::span<const double> steps);

}  // namespace nightbench
