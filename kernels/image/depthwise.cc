#include "kernels/image/depthwise.h"

#include <algorithm>
#include <vector>

#include "kernels/rows/copy.h"
#include "kernels/rows/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/image/depthwise.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

// A tile is 7 pixels by so many vectors. With seven taps and one input, that fills the registers.
constexpr int kTilePixels = 7;
constexpr int kMostVectors = kHasManyRegisters ? 2 : 1;

alignas(64) constexpr float kPadding[kMostVectors * kLanes] = {};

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

// Adds kTaps neighbouring taps to a tile, reading each input once. Only kEdge inputs at each end
// may be padding.
template <int kTaps, int kStride, int kEdge, int kVectors>
HWY_INLINE void AddTaps(const float* row, TileInputs inputs, Rows<const float> weights,
                        Floats (&sums)[kTilePixels][kVectors]) {
  constexpr int kInputs = (kTilePixels - 1) * kStride + kTaps;
  Floats taps[kTaps][kVectors];
#pragma GCC unroll 7
  for (int tap = 0; tap < kTaps; ++tap) Read(weights[tap], taps[tap]);
  const float* input = row + inputs.first;
#pragma GCC unroll 32
  for (int i = 0; i < kInputs; ++i, input = Opaque(input + inputs.step)) {
    const bool pads = (i < kEdge || i >= kInputs - kEdge) && !(inputs.inside >> i & 1);
    const float* from = pads ? kPadding : input;
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) {
      const Floats x = Read(from + v * kLanes);
#pragma GCC unroll 7
      for (int tap = 0; tap < kTaps; ++tap) {
        const int pixel = (i - tap) / kStride;
        if (i >= tap && (i - tap) % kStride == 0 && pixel < kTilePixels)
          AddProduct(x, taps[tap][v], sums[pixel][v]);
      }
    }
  }
}

template <int kVectors>
HWY_INLINE void StartTile(const float* bias, int64_t channel,
                          Floats (&sums)[kTilePixels][kVectors]) {
#pragma GCC unroll 7
  for (auto& pixel : sums) Read(bias ? bias + channel : kPadding, pixel);
}

template <class T, int kVectors>
HWY_INLINE void WriteTile(const Floats (&sums)[kTilePixels][kVectors], T* to, int64_t stride) {
#pragma GCC unroll 7
  for (int pixel = 0; pixel < kTilePixels; ++pixel, to = Opaque(to + stride))
    Write(sums[pixel], to);
}

// The usual case: whole tiles and vectors, and no more padding than half the kernel. A few channels
// go through the whole band, so that their weights and inputs stay in the first-level cache.
template <int kTaps, int kStride, int kVectors>
HWY_NOINLINE HWY_FLATTEN void ConvolveVectors(const Window& window, const DepthwiseBand& whole,
                                              Range channels) {
  const auto [y, x] = window;  // Vector stores may alias anything but a local.
  const DepthwiseBand band = whole;
  for (int64_t channel = channels.begin; channel < channels.end; channel += kVectors * kLanes) {
    for (int64_t row = band.rows.begin; row < band.rows.end; ++row) {
      const int64_t top = row * y.stride - y.pad_before;
      const Range taps{std::max<int64_t>(0, -top), std::min(y.kernel, y.in - top)};
      const OutputRows output = band.output.From((row - band.rows.begin) * x.out, channel);
      for (int64_t next = 0; next < x.out; next += kTilePixels) {
        const int64_t first = std::min(next, x.out - kTilePixels);
        const TileInputs inputs =
            InputsOf(x, first * kStride - x.pad_before, 1, (kTilePixels - 1) * kStride + kTaps,
                     band.input_pixel_stride);
        FetchRows({output[first], output.stride}, kTilePixels, kVectors * kLanes);
        Floats sums[kTilePixels][kVectors];
        StartTile(band.bias, channel, sums);
        for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
          AddTaps<kTaps, kStride, kTaps / 2>(
              band.input_rows[top + tap] + channel, inputs,
              {band.weights[tap * kTaps] + channel, band.weights.stride}, sums);
        }
        if (band.activation.clamps()) {
#pragma GCC unroll 14
          for (int i = 0; i < kTilePixels * kVectors; ++i) {
            Floats& sum = sums[i / kVectors][i % kVectors];
            sum = Clamp(sum, Splat(band.activation.low), Splat(band.activation.high));
          }
        }
        const OutputPointer to = output[first];
        to.element == Element::kBf16 ? WriteTile(sums, to.As<Bf16>(), output.stride)
                                     : WriteTile(sums, to.As<float>(), output.stride);
      }
    }
  }
}

template <int kTaps, int kStride>
void ConvolveInWholeTiles(const Window& window, const DepthwiseBand& band) {
  const int64_t wide = band.channels / (kMostVectors * kLanes) * kMostVectors * kLanes;
  const int64_t whole = band.channels / kLanes * kLanes;
  if (wide > 0) ConvolveVectors<kTaps, kStride, kMostVectors>(window, band, {0, wide});
  if (wide < whole) ConvolveVectors<kTaps, kStride, 1>(window, band, {wide, whole});
  // A ragged end overlaps the vector before it.
  if (whole < band.channels)
    ConvolveVectors<kTaps, kStride, 1>(window, band, {band.channels - kLanes, band.channels});
}

// Any kernel, stride, dilation and size, one tap at a time.
HWY_NOINLINE HWY_FLATTEN void ConvolveTapByTap(const Window window, const DepthwiseBand band) {
  const auto& [y, x] = window;
  std::vector<TileInputs> inputs(x.kernel);
  for (int64_t first = 0; first < x.out; first += kTilePixels) {
    for (int64_t tap = 0; tap < x.kernel; ++tap)
      inputs[tap] =
          InputsOf(x, x.InputAt(first, tap), x.stride, kTilePixels, band.input_pixel_stride);
    for (int64_t row = band.rows.begin; row < band.rows.end; ++row) {
      for (int64_t channel = 0; channel < band.channels; channel += kLanes) {
        Floats sums[kTilePixels][1];
        StartTile(band.bias, channel, sums);
        for (int64_t down = 0; down < y.kernel; ++down) {
          const int64_t at = y.InputAt(row, down);
          for (int64_t tap = 0; y.Inside(at) && tap < x.kernel; ++tap) {
            AddTaps<1, 1, kTilePixels>(band.input_rows[at] + channel, inputs[tap],
                                       {band.weights[down * x.kernel + tap] + channel, 0}, sums);
          }
        }
        HWY_ALIGN float tile[kTilePixels * kLanes];
        WriteTile(sums, tile, kLanes);
        kernels::Activate(band.activation, {tile, kLanes},
                          band.output.From((row - band.rows.begin) * x.out + first, channel),
                          std::min<int64_t>(kTilePixels, x.out - first),
                          std::min(kLanes, band.channels - channel));
      }
    }
  }
}

void Depthwise(const Window& window, const DepthwiseBand& band) {
  const WindowAxis& x = window.x;
  const int64_t pad_after = x.InputAt(x.out - 1, x.kernel) - x.in;
  const bool is_usual = x.dilation == 1 && window.y.dilation == 1 && x.stride <= 2 &&
                        x.out >= kTilePixels && band.channels >= kLanes &&
                        std::max(x.pad_before, pad_after) <= x.kernel / 2;
  const bool dense = x.stride == 1;
  if (is_usual && x.kernel == 3)
    return (dense ? ConvolveInWholeTiles<3, 1> : ConvolveInWholeTiles<3, 2>)(window, band);
  if (is_usual && x.kernel == 5)
    return (dense ? ConvolveInWholeTiles<5, 1> : ConvolveInWholeTiles<5, 2>)(window, band);
  if (is_usual && x.kernel == 7)
    return (dense ? ConvolveInWholeTiles<7, 1> : ConvolveInWholeTiles<7, 2>)(window, band);
  ConvolveTapByTap(window, band);
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(Depthwise);

void Depthwise(const Window& window, const DepthwiseBand& band) {
  HWY_DYNAMIC_DISPATCH(Depthwise)(window, band);
}

}  // namespace nightbench::kernels
#endif
