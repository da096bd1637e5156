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

NodeId ConvTranspose(Sketch& s) {
  const int64_t groups = s.Flip() ? 1 : s.Pick(2, 3);
  const int64_t channels = s.Pick(1, 11);
  const int64_t filters = s.Pick(1, 21);
  const Ints strides{s.Pick(1, 3), s.Pick(1, 3)};
  Attributes attributes{{"group", groups}, {"strides", strides}};
  if (s.Pick(0, 3) == 0) attributes["dilations"] = Ints{s.Pick(1, 2), 2};
  const bool same = s.Pick(0, 3) == 0;
  if (same) {
    attributes["auto_pad"] = s.Flip() ? "SAME_UPPER" : "SAME_LOWER";
  } else {
    attributes["pads"] = Ints{s.Pick(0, 2), s.Pick(0, 2), s.Pick(0, 2), s.Pick(0, 2)};
    attributes["output_padding"] = Ints{s.Pick(0, strides[0] - 1), s.Pick(0, strides[1] - 1)};
  }
  const Shape weights{groups * channels, filters, s.Pick(same ? 3 : 1, 4), s.Pick(same ? 3 : 1, 4)};
  return s.Apply(kConvTranspose,
                 {Images(s, groups * channels), s.Weights(weights),
                  s.Flip() ? s.Weights({groups * filters}) : kAbsent},
                 std::move(attributes));
}

std::string OneOf(Sketch& s, std::initializer_list<const char*> values) {
  return values.begin()[s.Pick(0, std::ssize(values) - 1)];
}

NodeId Resize(Sketch& s) {
  const NodeId x = Images(s, FewOrManyChannels(s));
  Attributes attributes{{"mode", OneOf(s, {"nearest", "linear", "linear", "cubic"})},
                        {"nearest_mode", OneOf(s, {"round_prefer_floor", "floor", "ceil"})},
                        {"exclude_outside", s.Pick(0, 1)}};
  if (s.Flip()) {
    attributes[kHeightScale] = 2.0F;
    attributes[kWidthScale] = s.Flip() ? 3.0F : 0.6F;
    return s.Apply(kResize, {x}, std::move(attributes));
  }
  attributes["axes"] = Ints{2, 3};
  attributes["coordinate_transformation_mode"] =
      OneOf(s, {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"});
  return s.Apply(kResize, {x, kAbsent, kAbsent, s.Integers({s.Pick(1, 20), s.Pick(1, 30)})},
                 std::move(attributes));
}

NodeId GridSample(Sketch& s) {
  const NodeId x = Images(s, FewOrManyChannels(s));
  return s.Apply(kGridSample, {x, s.Input({s.ShapeOf(x)[0], s.Pick(3, 9), s.Pick(3, 9), 2})},
                 {{"mode", OneOf(s, {"nearest", "linear", "cubic"})},
                  {"padding_mode", OneOf(s, {"zeros", "border", "reflection"})},
                  {"align_corners", s.Pick(0, 1)}});
}

NodeId GroupNorm(Sketch& s) {
  const int64_t groups = s.Pick(1, 20);
  const int64_t channels = groups * s.Pick(1, 5);
  return s.Apply(s.Flip() ? kGroupNormalization : kInstanceNormalization,
                 {Images(s, channels, {1, 1}), s.Weights({channels}), s.Weights({channels})},
                 {{"num_groups", groups}});
}

NodeId ChannelShuffle(Sketch& s) {
  const int64_t half = FewOrManyChannels(s);
  const NodeId x = Images(s, half);
  const NodeId pair = s.Apply(kConcat, {x, s.Apply(kSigmoid, {x})}, {{"axis", int64_t{1}}});
  const NodeId swapped =
      s.Apply(kTranspose, {s.Apply(kReshape, {pair, s.Integers({0, 2, half, -1})})},
              {{"perm", Ints{0, 2, 1, 3}}});
  return s.Apply(kReshape, {swapped, s.Apply(kShape, {pair})});
}

constexpr Trial kTrials[] = {
    {"pool", Pool},
    {"conv_transpose", ConvTranspose},
    {"resize", Resize},
    {"grid_sample", GridSample},
    {"group_norm", GroupNorm},
    {"channel_shuffle", ChannelShuffle},
};

}  // namespace

std::span<const Trial> ImageTrials() { return kTrials; }

}  // namespace nightbench::engine
