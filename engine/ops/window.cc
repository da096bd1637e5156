#include "engine/ops/window.h"

namespace nightbench::engine {
namespace {

Ints StridesOf(const Node& node) { return node.Get<Ints>("strides", {1, 1}); }
Ints DilationsOf(const Node& node) { return node.Get<Ints>("dilations", {1, 1}); }
Ints PadsOf(const Node& node) { return node.Get<Ints>("pads", {0, 0, 0, 0}); }
std::string AutoPadOf(const Node& node) { return node.Get<std::string>("auto_pad", "NOTSET"); }

kernels::WindowAxis AxisOf(const Node& node, const Ints& kernel, int axis) {
  const Ints pads = PadsOf(node);
  return {.kernel = kernel[axis],
          .stride = StridesOf(node)[axis],
          .dilation = DilationsOf(node)[axis],
          .pad_before = pads[axis],
          .pad_after = pads[axis + 2]};
}

}  // namespace

bool AreWindowSizes(const Ints& values, size_t count, int64_t least) {
  // Products of two or three of these must not overflow.
  constexpr int64_t kMost = 1 << 20;
  return values.size() == count && std::ranges::min(values) >= least &&
         std::ranges::max(values) <= kMost;
}

Dims InferWindowed(Inference& inference, const Dims& image, const Dim& channels,
                   const Ints& kernel) {
  const Node& node = inference.node();
  inference.Require(image.size() == 4, "only images of two dimensions are supported");
  inference.Require(image[2] != 0 && image[3] != 0, "the image is empty");
  inference.Require(AreWindowSizes(kernel, 2, 1) && AreWindowSizes(StridesOf(node), 2, 1) &&
                        AreWindowSizes(DilationsOf(node), 2, 1) &&
                        AreWindowSizes(PadsOf(node), 4, 0),
                    "the kernel, strides, dilations or pads are out of range");
  const std::string auto_pad = AutoPadOf(node);
  const bool same = auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER";
  inference.Require(same || auto_pad == "NOTSET" || auto_pad == "VALID", "auto_pad is unknown");
  const bool rounds_up = node.Get<int64_t>("ceil_mode") != 0;
  inference.Require(!rounds_up || auto_pad != "VALID", "ceil_mode is ambiguous with VALID padding");

  Dims shape{image[0], channels};
  for (const int axis : {0, 1}) {
    const kernels::WindowAxis window = AxisOf(node, kernel, axis);
    int64_t room = window.pad_before + window.pad_after - window.span();
    // The last window may then hang over the end, but may not start in the padding there.
    if (rounds_up) room = std::min(room + window.stride, window.pad_before) - 1;
    const Dim last_start = image[2 + axis] + (same ? -1 : room);
    inference.Require(!last_start.is_constant() || last_start.value() >= 0,
                      "the image is smaller than the kernel");
    shape.push_back(last_start / window.stride + 1);
  }
  return shape;
}

kernels::Window WindowOf(const Node& node, const Shape& image, const Shape& output,
                         const Ints& kernel) {
  const std::string auto_pad = AutoPadOf(node);
  const auto along = [&](int axis) {
    kernels::WindowAxis window = AxisOf(node, kernel, axis);
    window.in = image[2 + axis];
    window.out = output[2 + axis];
    if (auto_pad.starts_with("SAME")) {
      const int64_t total =
          std::max<int64_t>(0, (window.out - 1) * window.stride + window.span() - window.in);
      window.pad_before = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
      window.pad_after = total - window.pad_before;
    }
    return window;
  };
  return {along(0), along(1)};
}

}  // namespace nightbench::engine
