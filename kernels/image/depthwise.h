#pragma once

#include <span>

#include "kernels/image/window.h"

namespace nightbench::kernels {

// One output row of a depthwise convolution.
struct DepthwiseRow {
  // The input row under each vertical tap, or null where that is padding.
  std::span<const float* const> input_rows;
  int64_t input_pixel_stride = 0;
  Rows<const float> weights;  // A row of channels for each tap.
  const float* bias = nullptr;
  Rows<float> output;  // A row of channels for each pixel.
  int64_t channels = 0;
  Activation activation;
};

void Depthwise(const WindowAxis& x, const DepthwiseRow& row);

}  // namespace nightbench::kernels
