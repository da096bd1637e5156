#pragma once

#include "engine/graph/inference.h"
#include "kernels/image/window.h"

// The attributes `strides`, `dilations`, `pads`, `auto_pad` and `ceil_mode` of operators that
// slide a kernel over the last two axes of [batch, channels, height, width].
namespace nightbench::engine {

// Whether there are `count` sizes of a kernel, strides, dilations or pads, from `least` to 2^20.
bool AreWindowSizes(const Ints& values, size_t count, int64_t least);

// Validates the attributes, and gives the output's shape.
Dims InferWindowed(Inference& inference, const Dims& image, const Dim& channels,
                   const Ints& kernel);

kernels::Window WindowOf(const Node& node, const Shape& image, const Shape& output,
                         const Ints& kernel);

}  // namespace nightbench::engine
