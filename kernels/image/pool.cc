#include "kernels/image/pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/image/pool.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

template <class T>
struct Taps {
  Image<const T> image;  // From the first tap, with strides that lead from tap to tap.
  int64_t height;
  int64_t width;
  float weight;
};

template <Pooling kPooling, class T, int kVectors>
HWY_INLINE void PoolVectors(const Taps<T>& taps, int64_t channel, Floats (&pooled)[kVectors]) {
  constexpr bool kMax = kPooling == Pooling::kMax;
#pragma GCC unroll 4
  for (Floats& value : pooled) value = Splat(kMax ? -kInfinity : 0);
  // Max would drop a NaN. A sum of squares keeps it, and makes none of its own.
  Floats sizes[kVectors];
#pragma GCC unroll 4
  for (Floats& value : sizes) value = Splat(0);
  for (int64_t y = 0; y < taps.height; ++y) {
    for (int64_t x = 0; x < taps.width; ++x) {
#pragma GCC unroll 4
      for (int i = 0; i < kVectors; ++i) {
        const Floats value = Read(taps.image.At(y, x) + channel + i * kLanes);
        pooled[i] = kMax ? hn::Max(pooled[i], value) : hn::Add(pooled[i], value);
        if (kMax) sizes[i] = hn::MulAdd(value, value, sizes[i]);
      }
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kVectors; ++i) {
    pooled[i] = kMax ? hn::IfThenElse(hn::IsNaN(sizes[i]), sizes[i], pooled[i])
                     : hn::Mul(pooled[i], Splat(taps.weight));
  }
}

// A float32 sum of more taps than this would lose digits.
constexpr int64_t kMostFloatTaps = 128;

template <class T>
HWY_NOINLINE Floats MeanInDoubles(const Taps<T>& taps, int64_t channel) {
  const hn::Repartition<double, FloatTag> wide;
  auto lower = hn::Zero(wide);
  auto upper = hn::Zero(wide);
  for (int64_t y = 0; y < taps.height; ++y) {
    for (int64_t x = 0; x < taps.width; ++x) {
      const Floats value = Read(taps.image.At(y, x) + channel);
      lower = hn::Add(lower, hn::PromoteLowerTo(wide, value));
      upper = hn::Add(upper, hn::PromoteUpperTo(wide, value));
    }
  }
  const hn::Half<FloatTag> half;
  return hn::Mul(hn::Combine(FloatTag(), hn::DemoteTo(half, upper), hn::DemoteTo(half, lower)),
                 Splat(taps.weight));
}

template <Pooling kPooling, class In, class Out>
HWY_NOINLINE void PoolPixels(const PoolRow row, Image<const In> image, Rows<Out> output) {
  constexpr int kVectors = 4;
  constexpr int64_t kBlock = kVectors * kLanes;
  for (int64_t pixel = 0; pixel < std::ssize(row.x); ++pixel) {
    const PoolSpan x = row.x[pixel];
    const Taps<In> taps{{image.At(row.y.first, x.first), image.row_stride * row.y_dilation,
                         image.pixel_stride * row.x_dilation},
                        row.y.count,
                        x.count,
                        row.y.weight * x.weight};
    Out* out = output[pixel];
    if (kPooling == Pooling::kMean && taps.height * taps.width > kMostFloatTaps) {
      FillRow(out, row.channels,
              [&](int64_t channel) HWY_ATTR { return MeanInDoubles(taps, channel); });
      continue;
    }
    // What the blocks leave is nothing, or at least a vector.
    const int64_t in_blocks =
        (row.channels - (row.channels % kLanes > 0 ? kLanes : 0)) / kBlock * kBlock;
    for (int64_t channel = 0; channel < in_blocks; channel += kBlock) {
      Floats pooled[kVectors];
      PoolVectors<kPooling>(taps, channel, pooled);
      Write(pooled, out + channel);
    }
    if (in_blocks == row.channels) continue;
    FillRow(out + in_blocks, row.channels - in_blocks, [&](int64_t channel) HWY_ATTR {
      Floats pooled[1];
      PoolVectors<kPooling>(taps, in_blocks + channel, pooled);
      return pooled[0];
    });
  }
}

void Pool(Pooling pooling, const PoolRow& row) {
  row.image.data.Visit([&]<class In>(const In* data) {
    const Image<const In> image{data, row.image.row_stride, row.image.pixel_stride};
    Visit(row.output, [&](auto output) {
      pooling == Pooling::kMax ? PoolPixels<Pooling::kMax>(row, image, output)
                               : PoolPixels<Pooling::kMean>(row, image, output);
    });
  });
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(Pool);

void Pool(Pooling pooling, const PoolRow& row) { HWY_DYNAMIC_DISPATCH(Pool)(pooling, row); }

}  // namespace nightbench::kernels
#endif
