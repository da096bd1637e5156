#include <cmath>

#include "kernels/image/pool.h"

#include "engine/ops/lowering/image.h"
#include "engine/ops/ops.h"
#include "engine/ops/window.h"
#include "engine/reference/reference.h"

namespace nightbench::engine {
namespace {

using kernels::CeilDiv;
using kernels::Pooling;
using kernels::PoolSpan;
using kernels::Window;
using kernels::WindowAxis;

Ints KernelOf(const Node& node) { return node.Get<Ints>("kernel_shape"); }
bool CountsPadding(const Node& node) { return node.Get<int64_t>("count_include_pad") != 0; }

Type InferPool(Inference& inference) {
  const Dims& image = inference.Floats(0);
  const Ints kernel = KernelOf(inference.node());
  Dims shape = InferWindowed(inference, image, image.size() > 1 ? image[1] : 0, kernel);
  const Ints pads = inference.node().Get<Ints>("pads", Ints(4, 0));
  for (size_t side = 0; side < pads.size(); ++side) {
    inference.Require(pads[side] < kernel[side % 2], "the padding must be less than the kernel");
  }
  return {DType::kFloat32, std::move(shape)};
}

struct PoolAxis {
  std::vector<PoolSpan> spans;
  int64_t dilation = 1;
};

// The taps of one output that fall on inputs from `low` up to `high`.
Range TapsWithin(const WindowAxis& axis, int64_t output, int64_t low, int64_t high) {
  const auto taps_below = [&](int64_t bound) {
    const int64_t distance = std::max<int64_t>(0, bound - axis.InputAt(output, 0));
    return std::min(axis.kernel, CeilDiv(distance, axis.dilation));
  };
  return {taps_below(low), taps_below(high)};
}

PoolAxis SlidingAxis(const WindowAxis& axis, bool counts_padding) {
  PoolAxis pooled{{}, axis.dilation};
  for (int64_t output = 0; output < axis.out; ++output) {
    const Range taps = TapsWithin(axis, output, 0, axis.in);
    const Range counted = counts_padding
                              ? TapsWithin(axis, output, -axis.pad_before, axis.in + axis.pad_after)
                              : taps;
    pooled.spans.push_back({axis.InputAt(output, taps.begin), taps.size(), 1.0F / counted.size()});
  }
  return pooled;
}

View EmitPool(Planner& planner, Pooling pooling, const View& images, const PoolAxis& y,
              const PoolAxis& x) {
  return MapImageRows(
      planner, {images}, pooling == Pooling::kMax ? "max_pool" : "average_pool",
      [=](const Frame& frame, int64_t sample, int64_t row, kernels::OutputRows pixels) {
        kernels::Pool(pooling, {AnyImageAt(frame, images, sample), y.spans[row], x.spans,
                                y.dilation, x.dilation, images.shape()[1], pixels});
      });
}

template <Pooling kPooling>
View PlanPool(Planner& planner) {
  const Node& node = planner.node();
  const View images = WithContiguousChannels(planner, planner.Input(0));
  const Window window = WindowOf(node, images.shape(), planner.shape(), KernelOf(node));
  return EmitPool(planner, kPooling, images, SlidingAxis(window.y, CountsPadding(node)),
                  SlidingAxis(window.x, CountsPadding(node)));
}

template <Pooling kPooling>
Array InterpretPool(const Reference& reference) {
  const Node& node = reference.node();
  const Array& image = reference.Input(0);
  const auto [rows, columns] = WindowOf(node, image.shape, reference.shape(), KernelOf(node));
  const bool counts_padding = CountsPadding(node);
  return reference.Tabulate([&](const Index& at) {
    const double* plane =
        image.values.data() + (at[0] * image.shape[1] + at[1]) * rows.in * columns.in;
    double max = -std::numeric_limits<double>::infinity();
    double sum = 0;
    int64_t count = 0;
    for (int64_t tap = 0; tap < rows.kernel * columns.kernel; ++tap) {
      const int64_t y = rows.InputAt(at[2], tap / columns.kernel);
      const int64_t x = columns.InputAt(at[3], tap % columns.kernel);
      if (rows.Inside(y) && columns.Inside(x)) {
        const double value = plane[y * columns.in + x];
        max = std::isnan(value) ? value : std::max(max, value);
        sum += value;
        ++count;
      } else if (counts_padding && y < rows.in + rows.pad_after &&
                 x < columns.in + columns.pad_after) {
        ++count;
      }
    }
    return kPooling == Pooling::kMax ? max : sum / count;
  });
}

Type InferAdaptivePool(Inference& inference) {
  const Dims& image = inference.Floats(0);
  const Ints size = inference.node().Get<Ints>("output_size");
  inference.Require(image.size() == 4 && size.size() == 2 && Product(image) != 0,
                    "the input is not an image");
  return {DType::kFloat32, {image[0], image[1], size[0], size[1]}};
}

// The inputs that an output's share of the axis touches.
Range ShareOf(int64_t output, int64_t outputs, int64_t inputs) {
  return {output * inputs / outputs, CeilDiv((output + 1) * inputs, outputs)};
}

View PlanAdaptivePool(Planner& planner) {
  if (planner.Input(0).shape() == planner.shape()) return planner.Input(0);
  const View images = WithContiguousChannels(planner, planner.Input(0));
  const auto along = [&](int axis) {
    PoolAxis pooled;
    for (int64_t output = 0; output < planner.shape()[axis]; ++output) {
      const Range share = ShareOf(output, planner.shape()[axis], images.shape()[axis]);
      pooled.spans.push_back({share.begin, share.size(), 1.0F / share.size()});
    }
    return pooled;
  };
  return EmitPool(planner, Pooling::kMean, images, along(2), along(3));
}

Array InterpretAdaptivePool(const Reference& reference) {
  const Array& image = reference.Input(0);
  return reference.Tabulate([&](Index at) {
    const Range rows = ShareOf(at[2], reference.shape()[2], image.shape[2]);
    const Range columns = ShareOf(at[3], reference.shape()[3], image.shape[3]);
    double sum = 0;
    for (at[2] = rows.begin; at[2] < rows.end; ++at[2]) {
      for (at[3] = columns.begin; at[3] < columns.end; ++at[3]) sum += image.At(at);
    }
    return sum / (rows.size() * columns.size());
  });
}

}  // namespace

const Op kMaxPool{.name = "MaxPool",
                  .infer = InferPool,
                  .plan = PlanPool<Pooling::kMax>,
                  .reference = InterpretPool<Pooling::kMax>,
                  .bf16 = {kMovesBf16.input, true}};
const Op kAveragePool{.name = "AveragePool",
                      .infer = InferPool,
                      .plan = PlanPool<Pooling::kMean>,
                      .reference = InterpretPool<Pooling::kMean>,
                      .bf16 = {kMovesBf16.input, true}};
const Op kAdaptiveAveragePool{"AdaptiveAveragePool", InferAdaptivePool, PlanAdaptivePool,
                              InterpretAdaptivePool};

}  // namespace nightbench::engine
