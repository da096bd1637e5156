#include "kernels/image/blend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/image/blend.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

void Blend(Rows<const BlendTap> taps, int64_t count, Rows<float> out, int64_t pixels,
           int64_t channels) {
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    const BlendTap* own = taps[pixel];
    FillRow(out[pixel], channels, [&](int64_t channel) HWY_ATTR {
      Floats sum = Splat(0);
      for (int64_t i = 0; i < count; ++i) {
        if (own[i].pixel) sum = hn::MulAdd(Splat(own[i].weight), Read(own[i].pixel + channel), sum);
      }
      return sum;
    });
  }
}

void Interleave(Rows<const float> even, Rows<const float> odd, Rows<float> out, int64_t pixels,
                int64_t channels) {
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (int64_t at = 0; channels < kLanes && at < channels; ++at) {
      out[pixel][2 * at] = even[pixel][at];
      out[pixel][2 * at + 1] = odd[pixel][at];
    }
    for (int64_t next = 0; channels >= kLanes && next < channels; next += kLanes) {
      const int64_t at = HWY_MIN(next, channels - kLanes);
      hn::StoreInterleaved2(Read(even[pixel] + at), Read(odd[pixel] + at), FloatTag(),
                            out[pixel] + 2 * at);
    }
  }
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(Blend);
HWY_EXPORT(Interleave);

void Blend(Rows<const BlendTap> taps, int64_t count, Rows<float> out, int64_t pixels,
           int64_t channels) {
  HWY_DYNAMIC_DISPATCH(Blend)(taps, count, out, pixels, channels);
}

void Interleave(Rows<const float> even, Rows<const float> odd, Rows<float> out, int64_t pixels,
                int64_t channels) {
  HWY_DYNAMIC_DISPATCH(Interleave)(even, odd, out, pixels, channels);
}

}  // namespace nightbench::kernels
#endif
