#include "engine/ops/conv.h"

#include "engine/ops/lowering/depthwise.h"
#include "engine/ops/lowering/direct.h"
#include "engine/ops/lowering/image.h"
#include "engine/ops/lowering/onednn.h"
#include "engine/ops/lowering/product.h"
#include "engine/ops/lowering/winograd.h"
#include "engine/ops/ops.h"
#include "engine/ops/window.h"
#include "engine/reference/reference.h"

namespace nightbench::engine {
namespace {

int64_t GroupsOf(const Node& node) { return node.Get<int64_t>("group", 1); }
Ints KernelOf(const Shape& weights) { return {weights.begin() + 2, weights.end()}; }

// `channels` are those that reach the weights, which an expansion may have changed.
Type InferConvolved(Inference& inference, const Dim& channels) {
  const Shape weights = ValuesOf(inference.Floats(kWeights));
  const int64_t groups = GroupsOf(inference.node());
  inference.Require(weights.size() == 4 && Elements(weights) > 0, "the weights must have 4 axes");
  inference.Require(groups >= 1 && weights[0] % groups == 0, "group must divide the filters");
  inference.Same(channels, Dim(weights[1]) * groups);
  if (inference.node().has(kBias)) {
    inference.Require(inference.Floats(kBias) == Dims{weights[0]}, "the bias does not fit");
  }
  return {DType::kFloat32,
          InferWindowed(inference, inference.Floats(kSource), weights[0], KernelOf(weights))};
}

Type InferConv(Inference& inference) {
  const Dims& source = inference.Floats(kSource);
  inference.Require(source.size() == 4, "only images of two dimensions are supported");
  return InferConvolved(inference, source[1]);
}

Type InferExpandDepthwise(Inference& inference) {
  return InferConvolved(inference, inference.Floats(kExpandWeights)[0]);
}

double CountFlops(const Inference& inference, const Type& output) {
  const auto flops = [&](size_t slot, const Dims& image) {
    return 2.0 * Elements(ValuesOf(inference.Floats(slot))) *
           (image[0] * image[2] * image[3]).value();
  };
  const Node& node = inference.node();
  return flops(kWeights, output.shape) / node.Get<int64_t>(kMergedGroups, 1) +
         (node.has(kExpandWeights) ? flops(kExpandWeights, inference.Floats(kSource)) : 0);
}

std::optional<Packing> PackingOf(const Node& node, size_t slot, const Layout& weights,
                                 Precision precision) {
  if (slot != kWeights && slot != kExpandWeights) return std::nullopt;
  if (slot == kWeights && IsDepthwise(node, weights.shape))
    return DepthwisePacking(weights, precision);
  if (const auto side = node.Get<int64_t>(kWinogradSide); side > 0)
    return WinogradPacking(node, weights, side, GroupsOf(node), precision);
  return ProductPacking(node, weights.Permuted({2, 3, 1, 0}), slot == kWeights ? GroupsOf(node) : 1,
                        precision);
}

// An image's shortcuts are rounded too, as under PyTorch's autocast.
Bf16Input Bf16InputOf(const Node&, size_t slot) {
  return slot == kSource || slot == kResidual ? Bf16Input::kHarmless : Bf16Input::kNever;
}

View PlanOnOneDnn(Planner& planner, const kernels::Window& window) {
  const Order order = ChannelsLast(4);
  const View source = InProductPrecision(planner, planner.Dense(planner.Input(kSource), order));
  const View residual = planner.Input(kResidual);
  View output = planner.Allocate(DType::kFloat32, Layout::Dense(planner.shape(), order));
  EmitWeighted(
      planner,
      kernels::onednn::Convolution(OperandOf(source), WeightsOperand(planner), OperandOf(output),
                                   window, GroupsOf(planner.node()), EpilogueOf(planner.node())),
      source, residual ? planner.Dense(residual, order) : View{}, output);
  return output;
}

View PlanConv(Planner& planner) {
  const Node& node = planner.node();
  const View image = planner.Input(kSource);
  const Shape weights = planner.Input(kWeights).shape();
  const kernels::Window window = WindowOf(node, image.shape(), planner.shape(), KernelOf(weights));
  if (planner.options().uses_onednn) return PlanOnOneDnn(planner, window);

  const Order order = ChannelsLast(4);
  const View source = planner.Matrix(image, order);
  View output = AllocateImages(planner);
  if (IsDepthwise(node, weights)) {
    EmitDepthwise(planner, window, source, planner.Matrix(output, order));
    return output;
  }
  const View residual = planner.Input(kResidual);
  const ProductOperands operands{
      .source = source,
      .residual = residual ? planner.Matrix(residual, order) : View{},
      .output = planner.Matrix(output, order),
      .window = window.is_pointwise() ? std::nullopt : std::optional(window),
      .samples = planner.shape()[0],
      .groups = GroupsOf(node)};
  if (const auto side = node.Get<int64_t>(kWinogradSide); side > 0) {
    EmitWinograd(planner, side, operands);
  } else if (node.Get<int64_t>(kIsDirect) != 0) {
    EmitDirect(planner, operands);
  } else {
    EmitProduct(planner, operands);
  }
  return output;
}

Array InterpretConv(const Reference& reference) {
  const Array& image = reference.Input(kSource);
  const Array& weights = reference.Input(kWeights);
  const kernels::Window window =
      WindowOf(reference.node(), image.shape, reference.shape(), KernelOf(weights.shape));
  const int64_t channels = weights.shape[1];
  const int64_t filters = weights.shape[0] / GroupsOf(reference.node());
  const int64_t plane = window.y.in * window.x.in;
  return reference.Tabulate([&](const Index& at) {
    const double* planes =
        image.values.data() + (at[0] * image.shape[1] + at[1] / filters * channels) * plane;
    const double* filter = weights.values.data() + at[1] * channels * window.taps();
    double sum = reference.node().has(kBias) ? reference.Input(kBias).values[at[1]] : 0;
    for (int64_t tap = 0; tap < window.taps(); ++tap) {
      const int64_t y = window.y.InputAt(at[2], tap / window.x.kernel);
      const int64_t x = window.x.InputAt(at[3], tap % window.x.kernel);
      if (!window.y.Inside(y) || !window.x.Inside(x)) continue;
      for (int64_t channel = 0; channel < channels; ++channel) {
        sum +=
            planes[channel * plane + y * window.x.in + x] * filter[channel * window.taps() + tap];
      }
    }
    return sum;
  });
}

}  // namespace

bool IsDepthwise(const Node& conv, const Shape& weights) {
  return weights[0] > 1 && weights[0] == GroupsOf(conv) && weights[1] == 1;
}

bool IsPointwise(const Node& conv, const Shape& weights) {
  return KernelOf(weights) == Ints{1, 1} && GroupsOf(conv) == 1 &&
         conv.Get<Ints>("strides", {1, 1}) == Ints{1, 1} &&
         conv.Get<Ints>("pads", {0, 0, 0, 0}) == Ints{0, 0, 0, 0};
}

const Op kConv{"Conv",     InferConv, PlanConv,           InterpretConv,
               CountFlops, PackingOf, {Bf16InputOf, true}};
const Op kExpandDepthwise{"ExpandDepthwise", InferExpandDepthwise, PlanConv, nullptr, CountFlops,
                          PackingOf,         {Bf16InputOf, true}};

}  // namespace nightbench::engine
