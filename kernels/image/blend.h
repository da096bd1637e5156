#pragma once

#include "kernels/base/types.h"

// Kernels that make each pixel out of a few others.
namespace nightbench::kernels {

struct BlendTap {
  const float* pixel;  // Null counts as zeros.
  float weight;
};

// Each output pixel is the weighted sum of the channels under its own row of `count` taps.
void Blend(Rows<const BlendTap> taps, int64_t count, Rows<float> out, int64_t pixels,
           int64_t channels);

// Each output pixel takes a channel from `even` and one from `odd` in turn. Each has `channels`.
void Interleave(Rows<const float> even, Rows<const float> odd, Rows<float> out, int64_t pixels,
                int64_t channels);

}  // namespace nightbench::kernels
