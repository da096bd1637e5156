#pragma once

#include "kernels/image/window.h"

namespace nightbench::kernels {

// Some output rows of a depthwise convolution.
struct DepthwiseBand {
  Range rows;
  // Indexed by the input's row. Only those under the band's taps are read.
  const float* const* input_rows = nullptr;
  int64_t input_pixel_stride = 0;
  Rows<const float> weights;  // A row of channels for each tap.
  const float* bias = nullptr;
  OutputRows output;  // A row of channels for each pixel of the band.
  int64_t channels = 0;
  Activation activation;  // Only a clamp.
};

void Depthwise(const Window& window, const DepthwiseBand& band);

}  // namespace nightbench::kernels
