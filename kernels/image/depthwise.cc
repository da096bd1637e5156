#include "kernels/image/depthwise.h"

#include <algorithm>
#include <vector>

#include "kernels/rows/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/image/depthwise.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

// Output pixels in a tile. With seven taps and one input they fill AVX2's registers.
constexpr int kTilePixels = 7;

// Where a tile's inputs lie in a row: input i is at `first + i * step`, if bit i of `inside` is
// set.
struct TileInputs {
  int64_t first;
  int64_t step;
  uint32_t inside;
};

HWY_INLINE TileInputs InputsOf(const WindowAxis& x, int64_t first, int64_t step, int64_t count,
                               int64_t pixel_stride) {
  const auto below = [&](int64_t bound) {
    return (1U << std::clamp<int64_t>(CeilDiv(bound - first, step), 0, count)) - 1;
  };
  return {first * pixel_stride, step * pixel_stride, below(x.in) & ~below(0)};
}

// Adds kTaps neighbouring taps to a tile, or starts it with them, reading each input once. Only
// kEdge inputs at each end may be padding.
template <int kTaps, int kStride, int kEdge, bool kStarts>
HWY_INLINE void AddTaps(const float* row, TileInputs inputs, Rows<const float> weights,
                        Floats (&sums)[kTilePixels]) {
  constexpr int kInputs = (kTilePixels - 1) * kStride + kTaps;
  Floats taps[kTaps];
#pragma GCC unroll 7
  for (int tap = 0; tap < kTaps; ++tap) taps[tap] = Read(weights[tap]);
  const float* input = row + inputs.first;
#pragma GCC unroll 32
  for (int i = 0; i < kInputs; ++i, input = Opaque(input + inputs.step)) {
    const bool pads = (i < kEdge || i >= kInputs - kEdge) && !(inputs.inside >> i & 1);
    const Floats x = HWY_UNLIKELY(pads) ? Splat(0) : Read(input);
#pragma GCC unroll 7
    for (int tap = 0; tap < kTaps; ++tap) {
      const int pixel = (i - tap) / kStride;
      if (i < tap || (i - tap) % kStride != 0 || pixel >= kTilePixels) continue;
      if (kStarts && tap == 0) {
        sums[pixel] = hn::Mul(x, taps[tap]);
      } else {
        AddProduct(x, taps[tap], sums[pixel]);
      }
    }
  }
}

// Runs `accumulate(channel, sums)` for each vector of channels, and writes the tile's first pixels.
template <bool kWhole, class Accumulate>
HWY_INLINE void ForEachVector(const DepthwiseRow& row, Rows<float> output, int64_t pixels,
                              const Accumulate& accumulate) {
  const bool calls_function = row.activation.function != Activation::Function::kNone;
  const bool clamps = !calls_function && row.activation.clamps();
  for (int64_t next = 0; next < row.channels; next += kLanes) {
    // A ragged end overlaps the vector before it.
    const int64_t channel = std::max<int64_t>(0, std::min(next, row.channels - kLanes));
    Floats sums[kTilePixels];
    accumulate(channel, sums);
    if (row.bias) {
#pragma GCC unroll 7
      for (Floats& sum : sums) sum = hn::Add(sum, Read(row.bias + channel));
    }
    if (clamps) {
#pragma GCC unroll 7
      for (Floats& sum : sums)
        sum = Clamp(sum, Splat(row.activation.low), Splat(row.activation.high));
    }
    float* to = output.data + channel;
#pragma GCC unroll 7
    for (int pixel = 0; pixel < kTilePixels; ++pixel, to = Opaque(to + output.stride)) {
      if (kWhole) {
        Write(sums[pixel], to);
      } else if (pixel < pixels) {
        FillRow(to, std::min(kLanes, row.channels),
                [sum = sums[pixel]](int64_t) HWY_ATTR { return sum; });
      }
    }
  }
  if (calls_function) Activate(row.activation, output, output, pixels, row.channels);
}

// The usual case: whole tiles and vectors, and no more padding than half the kernel.
template <int kTaps, int kStride>
HWY_NOINLINE HWY_FLATTEN void ConvolveInWholeTiles(const WindowAxis x, const DepthwiseRow row) {
  const auto inside = [](const float* input) { return input != nullptr; };
  const auto top = std::ranges::find_if(row.input_rows, inside);
  const auto bottom = std::find_if_not(top, row.input_rows.end(), inside);
  const Rows<const float> top_weights = row.weights.From((top - row.input_rows.begin()) * kTaps);
  for (int64_t next = 0; next < x.out; next += kTilePixels) {
    const int64_t first = std::min(next, x.out - kTilePixels);
    const TileInputs inputs = InputsOf(x, x.InputAt(first, 0), 1,
                                       (kTilePixels - 1) * kStride + kTaps, row.input_pixel_stride);
    ForEachVector<true>(
        row, row.output.From(first), kTilePixels, [&](int64_t channel, auto& sums) HWY_ATTR {
          Rows<const float> weights{top_weights.data + channel, top_weights.stride};
          AddTaps<kTaps, kStride, kTaps / 2, true>(*top + channel, inputs, weights, sums);
          for (auto input = top + 1; input != bottom; ++input) {
            weights.data += kTaps * weights.stride;
            AddTaps<kTaps, kStride, kTaps / 2, false>(*input + channel, inputs, weights, sums);
          }
        });
  }
}

// Any kernel, stride, dilation and size, one tap at a time.
HWY_NOINLINE HWY_FLATTEN void ConvolveTapByTap(const WindowAxis x, const DepthwiseRow row) {
  std::vector<TileInputs> inputs(x.kernel);
  for (int64_t first = 0; first < x.out; first += kTilePixels) {
    for (int64_t tap = 0; tap < x.kernel; ++tap)
      inputs[tap] =
          InputsOf(x, x.InputAt(first, tap), x.stride, kTilePixels, row.input_pixel_stride);
    ForEachVector<false>(
        row, row.output.From(first), std::min<int64_t>(kTilePixels, x.out - first),
        [&](int64_t channel, auto& sums) HWY_ATTR {
#pragma GCC unroll 7
          for (Floats& sum : sums) sum = Splat(0);
          Rows<const float> weights{row.weights.data + channel, row.weights.stride};
          for (const float* input : row.input_rows) {
            for (const TileInputs& under_tap : inputs) {
              if (input)
                AddTaps<1, 1, kTilePixels, false>(input + channel, under_tap, weights, sums);
              weights.data += weights.stride;
            }
          }
        });
  }
}

void Depthwise(const WindowAxis& x, const DepthwiseRow& row) {
  const int64_t pad_after = x.InputAt(x.out - 1, x.kernel) - x.in;
  const bool is_usual = x.dilation == 1 && x.stride <= 2 && x.out >= kTilePixels &&
                        row.channels >= kLanes &&
                        std::max(x.pad_before, pad_after) <= x.kernel / 2 &&
                        std::ranges::count(row.input_rows, nullptr) < std::ssize(row.input_rows);
  const bool dense = x.stride == 1;
  if (is_usual && x.kernel == 3)
    return (dense ? ConvolveInWholeTiles<3, 1> : ConvolveInWholeTiles<3, 2>)(x, row);
  if (is_usual && x.kernel == 5)
    return (dense ? ConvolveInWholeTiles<5, 1> : ConvolveInWholeTiles<5, 2>)(x, row);
  if (is_usual && x.kernel == 7)
    return (dense ? ConvolveInWholeTiles<7, 1> : ConvolveInWholeTiles<7, 2>)(x, row);
  ConvolveTapByTap(x, row);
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
