#pragma once

#include "engine/plan/planner.h"
#include "kernels/image/window.h"

// The step behind depthwise convolutions, with or without a pointwise expansion before them.
namespace nightbench::engine {

// For weights of [channels, 1, height, width].
Packing DepthwisePacking(const Layout& weights, Precision precision);

// `source` and `output` are matrices of pixels by channels. The rest comes from the node.
void EmitDepthwise(Planner& planner, const kernels::Window& window, const View& source,
                   const View& output);

}  // namespace nightbench::engine
