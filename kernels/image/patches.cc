#include "kernels/image/patches.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/image/patches.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

// Writes whole vectors; the next run overwrites the excess. A null source gives zeros.
HWY_INLINE float* AppendRun(const float* from, int64_t count, float* to) {
  for (int64_t at = 0; at < count; at += kLanes) Write(from ? Read(from + at) : Splat(0), to + at);
  return to + count;
}

void GatherPatches(const Window& shared_window, Image<const float> image, int64_t channels,
                   Range pixels, Rows<float> patches) {
  const Window window = shared_window;  // Vector stores may alias anything but a local.
  const bool taps_adjoin = window.x.dilation == 1 && image.pixel_stride == channels;
  int64_t out_y = pixels.begin / window.x.out;
  int64_t out_x = pixels.begin % window.x.out;
  for (int64_t patch = 0; patch < pixels.size(); ++patch) {
    float* to = patches[patch];
    const int64_t left = window.x.InputAt(out_x, 0);
    const bool one_run = taps_adjoin && left >= 0 && left + window.x.kernel <= window.x.in;
    for (int64_t tap_y = 0; tap_y < window.y.kernel; ++tap_y) {
      const int64_t y = window.y.InputAt(out_y, tap_y);
      if (!window.y.Inside(y)) {
        to = AppendRun(nullptr, window.x.kernel * channels, to);
      } else if (one_run) {
        to = AppendRun(image.At(y, left), window.x.kernel * channels, to);
      } else {
        for (int64_t tap_x = 0; tap_x < window.x.kernel; ++tap_x) {
          const int64_t x = window.x.InputAt(out_x, tap_x);
          to = AppendRun(window.x.Inside(x) ? image.At(y, x) : nullptr, channels, to);
        }
      }
    }
    if (++out_x == window.x.out) {
      out_x = 0;
      ++out_y;
    }
  }
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(GatherPatches);

void GatherPatches(const Window& window, Image<const float> image, int64_t channels, Range pixels,
                   Rows<float> patches) {
  HWY_DYNAMIC_DISPATCH(GatherPatches)(window, image, channels, pixels, patches);
}

}  // namespace nightbench::kernels
#endif
