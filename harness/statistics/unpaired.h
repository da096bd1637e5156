#pragma once

#include <span>

#include "harness/statistics/verdict.h"

namespace nightbench {

// Two figures from different nights also differ by the machine's mood, so only a change of 5% or
// more, and four deviations above the row's noise, counts.
inline constexpr double kMinUnpairedChange = 0.05;

// The deviation of ln(figure) between nights, from the row's stored figures. Too short a history
// gives 0.
double LearnNoise(std::span<const double> history);

// `change` is ln(new/old), and `noise` the deviation of ln(figure).
Judgement JudgeUnpaired(double change, double noise, const Bands& bands);

// Whether the last steps, each ln(figure/previous), keep jumping up and down. A regression and its
// fix are two jumps; it takes three.
bool JumpsBackAndForth(std::span<const double> steps);

}  // namespace nightbench
