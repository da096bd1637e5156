#include "kernels/image/patches.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/image/patches.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

// Copies `count` runs in whole vectors; the runs that follow in a patch overwrite the excess.
HWY_INLINE void CopyRuns(Rows<const float> from, Rows<float> to, int64_t count, int64_t length) {
  if (length > 4 * kLanes) {
    for (int64_t run = 0; run < count; ++run) {
      for (int64_t at = 0; at < length; at += kLanes) Write(Read(from[run] + at), to[run] + at);
    }
    return;
  }
  for (int64_t at = 0; at < length; at += kLanes) {
#pragma GCC unroll 2
    for (int64_t run = 0; run < count; ++run) Write(Read(from[run] + at), to[run] + at);
  }
}

HWY_INLINE void ZeroRuns(Rows<float> to, int64_t count, int64_t length) {
  for (int64_t run = 0; run < count; ++run) {
    for (int64_t at = 0; at < length; at += kLanes) Write(Splat(0), to[run] + at);
  }
}

// One row of taps, for some neighbouring pixels of an output row. Those in `inner` meet no padding.
HWY_INLINE void GatherRow(const WindowAxis& x, Rows<const float> row, int64_t channels,
                          Range pixels, Range inner, Rows<float> patches) {
  for (const Range edge : {Range{pixels.begin, inner.begin}, Range{inner.end, pixels.end}}) {
    for (int64_t pixel = edge.begin; pixel < edge.end; ++pixel) {
      for (int64_t tap = 0; tap < x.kernel; ++tap) {
        const int64_t at = x.InputAt(pixel, tap);
        const Rows<float> to{patches[pixel - pixels.begin] + tap * channels, 0};
        x.Inside(at) ? CopyRuns({row[at], 0}, to, 1, channels) : ZeroRuns(to, 1, channels);
      }
    }
  }
  const int64_t taps_in_a_run = x.dilation == 1 && row.stride == channels ? x.kernel : 1;
  for (int64_t tap = 0; tap < x.kernel && !inner.empty(); tap += taps_in_a_run) {
    CopyRuns({row[x.InputAt(inner.begin, tap)], x.stride * row.stride},
             patches.From(inner.begin - pixels.begin, tap * channels), inner.size(),
             taps_in_a_run * channels);
  }
}

void GatherPatches(const Window& window, Image<const float> image, int64_t channels, Range pixels,
                   Rows<float> patches) {
  const auto [y, x] = window;  // Vector stores may alias anything but a local.
  const int64_t first_inner = CeilDiv(x.pad_before, x.stride);
  const int64_t inner_end = CeilDiv(x.in + x.pad_before - x.span() + 1, x.stride);
  const int64_t run = x.kernel * channels;
  Range part{pixels.begin % x.out, 0};
  for (int64_t out_y = pixels.begin / x.out; out_y * x.out < pixels.end; ++out_y, part.begin = 0) {
    part.end = std::min(x.out, pixels.end - out_y * x.out);
    const int64_t begin = std::clamp(first_inner, part.begin, part.end);
    const Range inner{begin, std::clamp(inner_end, begin, part.end)};
    for (int64_t tap = 0; tap < y.kernel; ++tap) {
      const int64_t at = y.InputAt(out_y, tap);
      const Rows<float> to = patches.From(0, tap * run);
      y.Inside(at) ? GatherRow(x, {image.At(at, 0), image.pixel_stride}, channels, part, inner, to)
                   : ZeroRuns(to, part.size(), run);
    }
    patches = patches.From(part.size());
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
