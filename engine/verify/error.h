#pragma once

#include "engine/reference/reference.h"

namespace nightbench::engine {

// The most that a float32 result may differ from its reference.
inline constexpr double kFp32Limit = 1e-4;

// RMSE over the reference's RMS, for the worst of the outputs. It is infinite where shapes differ
// or either side is not finite, so that it passes no limit.
double RelativeError(const NamedTensors& results, const NamedTensors& references);
double RelativeError(const NamedTensors& results, const NamedArrays& references);

}  // namespace nightbench::engine
