#pragma once

#include "engine/graph/graph.h"

// The kinds of Conv that have kernels of their own.
namespace nightbench::engine {

// Each channel is convolved with one kernel of its own.
bool IsDepthwise(const Node& conv, const Shape& weights);

// A matrix product over the channels of each pixel.
bool IsPointwise(const Node& conv, const Shape& weights);

}  // namespace nightbench::engine
