#pragma once

#include "kernels/image/window.h"

namespace nightbench::kernels {

// Writes one row for each output pixel in `pixels`: the channels under each tap in turn, with zeros
// for padding. A convolution is then a matrix product. Each row needs a spare vector at its end.
void GatherPatches(const Window& window, Image<const float> image, int64_t channels, Range pixels,
                   Rows<float> patches);

}  // namespace nightbench::kernels
