#pragma once

#include "kernels/image/window.h"

namespace nightbench::kernels {

// Writes one row for each output pixel in `pixels`: the channels under each tap in turn, with zeros
// for padding. A convolution is then a matrix product. Each row needs a spare vector at its end.
// Both sides have the same type.
void GatherPatches(const Window& window, InputImage image, int64_t channels, Range pixels,
                   OutputRows patches);

}  // namespace nightbench::kernels
