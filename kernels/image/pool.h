#pragma once

#include <span>

#include "kernels/image/window.h"

namespace nightbench::kernels {

enum class Pooling { kMax, kMean };

// The inputs, along one axis, that one output is pooled from.
struct PoolSpan {
  int64_t first = 0;
  int64_t count = 0;
  float weight = 1;  // A mean is the sum times the weights of both axes.
};

// One output row.
struct PoolRow {
  InputImage image;
  PoolSpan y;
  std::span<const PoolSpan> x;  // One for each output pixel.
  int64_t y_dilation = 1;
  int64_t x_dilation = 1;
  int64_t channels = 0;
  OutputRows output;  // A row of channels for each pixel.
};

void Pool(Pooling pooling, const PoolRow& row);

}  // namespace nightbench::kernels
