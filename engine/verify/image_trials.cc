#include "engine/ops/ops.h"
#include "engine/verify/trials.h"

namespace nightbench::engine {
namespace {

// Channels first, as an input is, or channels last, as a convolution leaves them.
NodeId Images(Sketch& s, int64_t channels, Distribution distribution = {}) {
  const Shape shape{s.Pick(1, 3), channels, s.Pick(7, 14), s.Pick(7, 19)};
  if (s.Pick(0, 2) == 0) return s.Input(shape, distribution);
  return s.Apply(kTranspose, {s.Input({shape[0], shape[2], shape[3], shape[1]}, distribution)},
                 {{"perm", Ints{0, 3, 1, 2}}});
}

int64_t FewOrManyChannels(Sketch& s) { return s.Flip() ? s.Pick(1, 20) : s.Pick(30, 90); }

NodeId Pool(Sketch& s) {
  // Below zero, padding that counted as 0 would win every maximum.
  const NodeId x = Images(s, FewOrManyChannels(s), {-2, 1});
  if (s.Pick(0, 4) == 0) {
    return s.Apply(kAdaptiveAveragePool, {x}, {{"output_size", Ints{s.Pick(1, 9), s.Pick(1, 9)}}});
  }
  const Ints kernel{s.Pick(1, 4), s.Pick(1, 4)};
  Attributes attributes{{"kernel_shape", kernel},
                        {"strides", Ints{s.Pick(1, 3), s.Pick(1, 3)}},
                        {"count_include_pad", s.Pick(0, 1)},
                        {"ceil_mode", s.Pick(0, 1)}};
  if (s.Pick(0, 3) == 0) attributes["dilations"] = Ints{2, s.Pick(1, 2)};
  if (s.Pick(0, 3) == 0) {
    attributes["auto_pad"] = s.Flip() ? "SAME_UPPER" : "SAME_LOWER";
  } else {
    const auto pad = [&](int axis) { return s.Pick(0, kernel[axis] - 1); };
    attributes["pads"] = Ints{pad(0), pad(1), pad(0), pad(1)};
  }
  return s.Apply(s.Flip() ? kMaxPool : kAveragePool, {x}, std::move(attributes));
}

constexpr Trial kTrials[] = {
    {"pool", Pool},
};

}  // namespace

std::span<const Trial> ImageTrials() { return kTrials; }

}  // namespace nightbench::engine
