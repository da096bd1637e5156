#include "kernels/image/patches.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/image/patches.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

// Elements are only moved, so everything here counts bytes.
using Byte = uint8_t;
constexpr int64_t kVectorBytes = 4 * kLanes;

// Copies in pieces of kPiece bytes, or one piece if kIsShort. What follows in a patch overwrites
// the excess.
template <int kPiece, bool kIsShort>
struct RunCopier {
  using Tag = hn::CappedTag<Byte, kPiece>;

  static HWY_INLINE void Copy(const Byte* from, Byte* to, int64_t length) {
    for (int64_t at = 0; at < (kIsShort ? 1 : length); at += kVectorBytes)
      hn::StoreU(hn::LoadU(Tag(), from + at), Tag(), to + at);
  }
  static HWY_INLINE void Zero(Byte* to, int64_t length) {
    for (int64_t at = 0; at < (kIsShort ? 1 : length); at += kVectorBytes)
      hn::StoreU(hn::Zero(Tag()), Tag(), to + at);
  }
};

// A store that crosses a cache line costs several, so a short run gets a short one.
template <class Action>
HWY_INLINE void WithCopierFor(int64_t length, const Action& action) {
  if (length <= 16) return action(RunCopier<16, true>());
  if (length > kVectorBytes) return action(RunCopier<kVectorBytes, false>());
  length <= 32 ? action(RunCopier<32, true>()) : action(RunCopier<kVectorBytes, true>());
}

// The outputs along an axis under which a tap meets the image.
HWY_INLINE Range OutputsInside(const WindowAxis& axis, int64_t tap) {
  const auto reaching = [&](int64_t input) {
    const int64_t distance = std::max<int64_t>(0, input - axis.InputAt(0, tap));
    return std::min(axis.out, axis.stride == 1 ? distance : CeilDiv(distance, axis.stride));
  };
  return {reaching(0), reaching(axis.in)};
}

// One run of each patch: `taps` neighbours from tap (down, across) on.
HWY_NOINLINE HWY_FLATTEN void GatherRun(const Window window, Image<const Byte> image,
                                        int64_t length, int64_t down, int64_t across, int64_t taps,
                                        Range pixels, Rows<Byte> patches) {
  const auto& [y, x] = window;
  const Range inside{OutputsInside(x, across).begin, OutputsInside(x, across + taps - 1).end};
  const int64_t step = x.stride * image.pixel_stride;
  const bool adjoins = step == taps * length && patches.stride == step;
  WithCopierFor(taps * length, [&]<class Copier>(Copier) HWY_ATTR {
    Byte* to = patches.data;
    int64_t out_y = pixels.begin / x.out;
    for (int64_t out_x = pixels.begin - out_y * x.out, left = pixels.size(); left > 0;
         out_x = 0, ++out_y) {
      const int64_t end = std::min(x.out, out_x + left);
      left -= end - out_x;
      const int64_t row = y.InputAt(out_y, down);
      const auto pad = [&](int64_t until) HWY_ATTR {
        for (; out_x < until; ++out_x, to += patches.stride) {
          Copier::Zero(to, taps * length);
          for (int64_t tap = 0; taps > 1 && y.Inside(row) && tap < taps; ++tap) {
            if (x.Inside(x.InputAt(out_x, tap)))
              std::memcpy(to + tap * length, image.At(row, x.InputAt(out_x, tap)), length);
          }
        }
      };
      if (y.Inside(row)) {
        pad(std::min(end, inside.begin));
        const Byte* from = image.At(row, x.InputAt(out_x, across));
        const int64_t until = std::min(end, inside.end);
        if (const int64_t bytes = (until - out_x) * step; adjoins && bytes > 0) {
          RunCopier<kVectorBytes, false>::Copy(from, to, bytes);
          std::tie(out_x, to) = std::pair(until, to + bytes);
        }
#pragma GCC unroll 2
        for (; out_x < until; ++out_x, from += step, to += patches.stride)
          Copier::Copy(from, to, taps * length);
      }
      pad(end);
    }
  });
}

void GatherPatches(const Window& window, InputImage image, int64_t channels, Range pixels,
                   OutputRows patches) {
  const int64_t bytes = BytesOf(image.data.element);
  const int64_t length = channels * bytes;
  const Image<const Byte> from{image.data.As<Byte>(), image.row_stride * bytes,
                               image.pixel_stride * bytes};
  const Rows<Byte> to{patches.data.As<Byte>(), patches.stride * bytes};
  // Where a pixel takes less than a vector, its neighbours come with it.
  const bool joins = window.x.dilation == 1 && from.pixel_stride == length && length < kVectorBytes;
  const int64_t taps = joins ? window.x.kernel : 1;
  for (int64_t down = 0; down < window.y.kernel; ++down) {
    for (int64_t across = 0; across < window.x.kernel; across += taps)
      GatherRun(window, from, length, down, across, taps, pixels,
                to.From(0, (down * window.x.kernel + across) * length));
  }
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(GatherPatches);

void GatherPatches(const Window& window, InputImage image, int64_t channels, Range pixels,
                   OutputRows patches) {
  HWY_DYNAMIC_DISPATCH(GatherPatches)(window, image, channels, pixels, patches);
}

}  // namespace nightbench::kernels
#endif
