#include "kernels/image/patches.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/image/patches.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

// Writes whole vectors; the next run overwrites the excess. A null source gives zeros.
HWY_INLINE void WriteRun(const float* from, int64_t count, float* to) {
  for (int64_t at = 0; at < count; at += kLanes) Write(from ? Read(from + at) : Splat(0), to + at);
}

// One row of taps, for some neighbouring pixels of an output row. A null `row` is padding.
HWY_INLINE void GatherRow(const WindowAxis& x, Rows<const float> row, int64_t channels,
                          Range pixels, Rows<float> patches) {
  const int64_t run = x.kernel * channels;
  const bool taps_adjoin = x.dilation == 1 && row.stride == channels;
  float* to = patches.data;
  int64_t left = x.InputAt(pixels.begin, 0);
  for (int64_t count = pixels.size(); count > 0; --count, left += x.stride, to += patches.stride) {
    if (row.data == nullptr) {
      WriteRun(nullptr, run, to);
    } else if (HWY_LIKELY(taps_adjoin && left >= 0 && left + x.kernel <= x.in)) {
      WriteRun(row[left], run, to);
    } else {
      for (int64_t tap = 0, at = left; tap < x.kernel; ++tap, at += x.dilation)
        WriteRun(x.Inside(at) ? row[at] : nullptr, channels, to + tap * channels);
    }
  }
}

void GatherPatches(const Window& window, Image<const float> image, int64_t channels, Range pixels,
                   Rows<float> patches) {
  const auto [y, x] = window;  // Vector stores may alias anything but a local.
  for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
    const int64_t out_y = pixel / x.out;
    const Range part{pixel % x.out, HWY_MIN(x.out, pixels.end - out_y * x.out)};
    for (int64_t tap = 0; tap < y.kernel; ++tap) {
      const int64_t at = y.InputAt(out_y, tap);
      GatherRow(x, {y.Inside(at) ? image.At(at, 0) : nullptr, image.pixel_stride}, channels, part,
                patches.From(pixel - pixels.begin, tap * x.kernel * channels));
    }
    pixel += part.size();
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
