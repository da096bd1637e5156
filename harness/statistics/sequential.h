#pragma once

#include <span>
#include <vector>

#include "harness/statistics/verdict.h"

namespace nightbench {

// The chance that a whole night calls any unchanged figure slower or faster.
inline constexpr double kNightErrorLevel = 0.01;
inline constexpr double kScreenErrorLevel = 0.05;
inline constexpr int kScreenPairs = 6;

// A Gaussian-mixture t confidence sequence: the interval holds at `error_level` however often it is
// looked at, so measuring may stop as soon as it is narrow enough.
Estimate EstimateChange(std::span<const double> samples, double error_level, double min_deviation);

// That interval's half-width, in deviations.
double HalfWidth(int samples, double error_level);

// Screening can only clear a figure. What it suspects is judged on fresh pairs, so that the luck
// that made it suspect counts neither in the verdict nor in the size.
enum class Stage { kScreen, kConfirm, kDone };

// One sample a pair, each ln(new/old), in the order taken.
struct Evidence {
  std::vector<double> screen;
  std::vector<double> confirm;
};

struct Standing {
  Judgement judgement;
  Stage next = Stage::kScreen;  // The kind of pair that the figure needs now.
};

// A sample beyond this is twice what could count as unchanged.
double LargeLoss(const Bands& bands);

// The first verdict that the evidence reached, or else its present interval. `error_level` is this
// figure's share of the night's.
Standing Judge(const Evidence& evidence, const Bands& bands, double error_level);

// The same for a figure that the host alone can scatter without bound, so that its noise gets no
// pairs: only a likely loss does. `explained` is the part of ln(new/old) that another figure
// reports.
Standing JudgeForLosses(const Evidence& evidence, const Bands& bands, double error_level,
                        double explained);

// What starting second adds to ln(time), if these samples show that it adds anything. In the first
// set the new side started second.
double StartOrderEffect(std::span<const double> new_second, std::span<const double> new_first);

// The smallest slowdown that Judge catches 19 times in 20, when pairs scatter as `noise` does.
double SmallestVisibleChange(std::span<const double> noise, const Bands& bands, double error_level);

}  // namespace nightbench
