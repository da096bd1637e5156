#include "kernels/image/pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/image/pool.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

struct Taps {
  Image<const float> image;  // From the first tap, with strides that lead from tap to tap.
  int64_t height;
  int64_t width;
  float weight;
};

template <Pooling kPooling, int kVectors>
HWY_INLINE void PoolVectors(const Taps& taps, int64_t channel, Floats (&pooled)[kVectors]) {
  constexpr bool kMax = kPooling == Pooling::kMax;
  for (Floats& value : pooled) value = Splat(kMax ? -kInfinity : 0);
  Floats nans[kVectors];  // Max would drop them.
  for (Floats& value : nans) value = Splat(0);
  for (int64_t y = 0; y < taps.height; ++y) {
    for (int64_t x = 0; x < taps.width; ++x) {
#pragma GCC unroll 4
      for (int i = 0; i < kVectors; ++i) {
        const Floats value = Read(taps.image.At(y, x) + channel + i * kLanes);
        pooled[i] = kMax ? hn::Max(pooled[i], value) : hn::Add(pooled[i], value);
        if (kMax) nans[i] = hn::Or(nans[i], hn::VecFromMask(FloatTag(), hn::IsNaN(value)));
      }
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kVectors; ++i)
    pooled[i] = kMax ? hn::Or(pooled[i], nans[i]) : hn::Mul(pooled[i], Splat(taps.weight));
}

template <Pooling kPooling>
HWY_NOINLINE void PoolPixels(PoolRow row) {
  constexpr int kVectors = 4;
  constexpr int64_t kBlock = kVectors * kLanes;
  for (int64_t pixel = 0; pixel < std::ssize(row.x); ++pixel) {
    const PoolSpan x = row.x[pixel];
    const Taps taps{{row.image.At(row.y.first, x.first), row.image.row_stride * row.y_dilation,
                     row.image.pixel_stride * row.x_dilation},
                    row.y.count,
                    x.count,
                    row.y.weight * x.weight};
    float* out = row.output[pixel];
    if (row.channels < kBlock) {
      FillRow(out, row.channels, [&](int64_t channel) HWY_ATTR {
        Floats pooled[1];
        PoolVectors<kPooling>(taps, channel, pooled);
        return pooled[0];
      });
      continue;
    }
    for (int64_t next = 0; next < row.channels; next += kBlock) {
      // A ragged end overlaps the block before it.
      const int64_t channel = HWY_MIN(next, row.channels - kBlock);
      Floats pooled[kVectors];
      PoolVectors<kPooling>(taps, channel, pooled);
#pragma GCC unroll 4
      for (int i = 0; i < kVectors; ++i) Write(pooled[i], out + channel + i * kLanes);
    }
  }
}

void Pool(Pooling pooling, const PoolRow& row) {
  pooling == Pooling::kMax ? PoolPixels<Pooling::kMax>(row) : PoolPixels<Pooling::kMean>(row);
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(Pool);

void Pool(Pooling pooling, const PoolRow& row) { HWY_DYNAMIC_DISPATCH(Pool)(pooling, row); }

}  // namespace nightbench::kernels
#endif
