#include "kernels/image/depthwise.h"

#include <algorithm>

#include "kernels/rows/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/image/depthwise.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

// Output pixels in a tile. With seven taps and one input they fill AVX2's registers.
constexpr int kTilePixels = 7;

// Adds kTaps neighbouring taps to a tile, reading each input once. Input `i` lies at
// `first + i * step`, and counts only if bit `i` of `inside` is set.
template <int kTaps, int kStride>
HWY_INLINE void AddTaps(const float* row, int64_t first, int64_t step, uint32_t inside,
                        Rows<const float> weights, Floats (&sums)[kTilePixels]) {
  Floats taps[kTaps];
#pragma GCC unroll 7
  for (int tap = 0; tap < kTaps; ++tap) taps[tap] = Read(weights[tap]);
#pragma GCC unroll 32
  for (int i = 0; i < (kTilePixels - 1) * kStride + kTaps; ++i, first += step) {
    if (HWY_UNLIKELY(!(inside >> i & 1))) continue;
    const Floats x = Read(row + first);
#pragma GCC unroll 7
    for (int tap = 0; tap < kTaps; ++tap) {
      const int pixel = (i - tap) / kStride;
      if (i >= tap && (i - tap) % kStride == 0 && pixel < kTilePixels) {
        sums[pixel] = hn::MulAdd(x, taps[tap], sums[pixel]);
      }
    }
  }
}

// Bit i says whether input `first + i * step` is inside the image, for i below `count`.
HWY_INLINE uint32_t InsideBits(const WindowAxis& x, int64_t first, int64_t step, int count) {
  uint32_t bits = 0;
  for (int i = 0; i < count; ++i) bits |= uint32_t{x.Inside(first + i * step)} << i;
  return bits;
}

// kTaps = 0 takes any kernel, stride and dilation, one tap at a time.
template <int kTaps, int kStride>
HWY_NOINLINE void ConvolveRow(const WindowAxis x, const DepthwiseRow row) {
  const bool calls_function = row.activation.function != Activation::Function::kNone;
  const bool clamps = !calls_function && row.activation.clamps();
  const int64_t step = row.input_pixel_stride;
  for (int64_t first = 0; first < x.out; first += kTilePixels) {
    const int64_t pixels = std::min<int64_t>(kTilePixels, x.out - first);
    const int64_t left = x.InputAt(first, 0);
    const uint32_t inside = InsideBits(x, left, 1, (kTilePixels - 1) * kStride + kTaps);
    const Rows<float> output = row.output.From(first);

    for (int64_t next = 0; next < row.channels; next += kLanes) {
      // A ragged end overlaps the vector before it.
      const int64_t channel = std::max<int64_t>(0, std::min(next, row.channels - kLanes));
      Floats sums[kTilePixels];
#pragma GCC unroll 7
      for (Floats& sum : sums) sum = row.bias ? Read(row.bias + channel) : Splat(0);

      Rows<const float> weights{row.weights.data + channel, row.weights.stride};
      for (const float* input : row.input_rows) {
        if constexpr (kTaps > 0) {
          if (input)
            AddTaps<kTaps, kStride>(input + channel, left * step, step, inside, weights, sums);
        } else {
          for (int64_t tap = 0; input && tap < x.kernel; ++tap) {
            const int64_t at = x.InputAt(first, tap);
            AddTaps<1, 1>(input + channel, at * step, x.stride * step,
                          InsideBits(x, at, x.stride, kTilePixels), weights.From(tap), sums);
          }
        }
        weights.data += x.kernel * weights.stride;
      }

      if (clamps) {
#pragma GCC unroll 7
        for (Floats& sum : sums) {
          sum = Clamp(sum, Splat(row.activation.low), Splat(row.activation.high));
        }
      }
      if (HWY_LIKELY(pixels == kTilePixels && row.channels >= kLanes)) {
#pragma GCC unroll 7
        for (int pixel = 0; pixel < kTilePixels; ++pixel)
          Write(sums[pixel], output[pixel] + channel);
      } else {
#pragma GCC unroll 7
        for (int pixel = 0; pixel < kTilePixels; ++pixel) {
          if (pixel >= pixels) break;
          FillRow(output[pixel] + channel, std::min(kLanes, row.channels),
                  [sum = sums[pixel]](int64_t) HWY_ATTR { return sum; });
        }
      }
    }
    if (calls_function) Activate(row.activation, output, output, pixels, row.channels);
  }
}

void Depthwise(const WindowAxis& x, const DepthwiseRow& row) {
  if (x.dilation == 1 && x.stride <= 2) {
    const bool dense = x.stride == 1;
    if (x.kernel == 3) return (dense ? ConvolveRow<3, 1> : ConvolveRow<3, 2>)(x, row);
    if (x.kernel == 5) return (dense ? ConvolveRow<5, 1> : ConvolveRow<5, 2>)(x, row);
    if (x.kernel == 7) return (dense ? ConvolveRow<7, 1> : ConvolveRow<7, 2>)(x, row);
  }
  ConvolveRow<0, 1>(x, row);
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(Depthwise);

void Depthwise(const WindowAxis& x, const DepthwiseRow& row) {
  HWY_DYNAMIC_DISPATCH(Depthwise)(x, row);
}

}  // namespace nightbench::kernels
#endif
