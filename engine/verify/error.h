#pragma once

#include "engine/reference/reference.h"

namespace nightbench::engine {

// The most that a float32 result may differ from its reference.
inline constexpr double kFp32Limit = 1e-4;

// RMSE over the reference's RMS, for the worst of the outputs. It is infinite where shapes differ
// or either side is not finite, so that it passes no limit.
struct Errors {
  double overall = 0;
  // Of the worst sample, or overall if that is worse. Samples lie along an output's first axis.
  double by_sample = 0;
};

Errors MeasureErrors(const NamedTensors& results, const NamedTensors& references);
Errors MeasureErrors(const NamedTensors& results, const NamedArrays& references);

template <class References>
double RelativeError(const NamedTensors& results, const References& references) {
  return MeasureErrors(results, references).by_sample;
}

}  // namespace nightbench::engine
