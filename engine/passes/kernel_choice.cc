// Chooses how each convolution and matmul with constant weights is computed.
#include "engine/ops/conv.h"
#include "engine/ops/ops.h"
#include "engine/ops/window.h"
#include "engine/passes/discards.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriter.h"
#include "kernels/gemm/select.h"

namespace nightbench::engine {
namespace {

using kernels::Precision;

std::optional<kernels::ConvolutionChoice> ChooseFor(const Rewriter& rewriter, NodeId id,
                                                    const std::vector<Type>& types,
                                                    Precision precision, Discards discards) {
  const Node& node = rewriter[id];
  const bool expands = node.Is(kExpandDepthwise);
  if (!expands && !node.Is(kConv) && !node.Is(kMatMul)) return std::nullopt;
  const Node* constant = rewriter.Input(node, expands ? kExpandWeights : kWeights, kConstant);
  if (constant == nullptr) return std::nullopt;
  const Shape& weights = constant->constant.shape();
  const Shape source = ValuesOf(types[node.input(kSource)].shape);
  const auto plain = [&](int64_t columns, int64_t depth) {
    const kernels::ProductShape shape{
        .rows = Elements(source) / depth,
        .columns = columns,
        .depth = depth,
        .has_constant_weights = true,
        .copies_left =
            !expands && (node.has(kInputScale) || node.attributes.contains(kInputActivation))};
    return kernels::ConvolutionChoice{kernels::SelectMicrokernel(precision, shape).microkernel};
  };
  if (node.Is(kMatMul))
    return weights.size() == 2 ? std::optional(plain(weights[1], weights[0])) : std::nullopt;
  if (expands || IsPointwise(node, weights)) return plain(weights[0], weights[1]);
  if (IsDepthwise(node, weights)) return std::nullopt;

  const Shape output = ValuesOf(types[id].shape);
  const bool suits_winograd =
      weights[2] == 3 && weights[3] == 3 && node.Get<Ints>("strides", {1, 1}) == Ints{1, 1} &&
      node.Get<Ints>("dilations", {1, 1}) == Ints{1, 1} &&
      (!node.has(kResidual) || rewriter[node.input(kResidual)].type.shape == node.type.shape);
  // In a tile of 4, an output is a sum in which pixels outside its own window only cancel.
  const int64_t largest_side = !suits_winograd ? 0 : discards.pixels ? 2 : 4;
  return kernels::SelectConvolution(
      precision, {.window = WindowOf(node, source, output, {weights[2], weights[3]}),
                  .samples = output[0],
                  .channels = weights[1],
                  .filters = weights[0] / node.Get<int64_t>("group", 1),
                  .largest_winograd_side = largest_side});
}

}  // namespace

int ChooseKernels(Graph& graph, const Sizes& sizes, Precision precision) {
  graph.Prune();
  const std::vector<Type> types = graph.TypesAt(sizes);
  const std::vector<Discards> discards = FindDiscards(graph);
  return Rewrite(graph, [&](Rewriter& rewriter, NodeId id) {
    const auto choice = ChooseFor(rewriter, id, types, precision, discards[id]);
    if (!choice) return false;
    Node node = rewriter[id];
    node.attributes[kMicrokernel] = std::string(choice->microkernel->name);
    node.attributes[kWinogradSide] = choice->winograd_side;
    node.attributes[kIsDirect] = int64_t{choice->is_direct};
    return rewriter.Replace(id, std::move(node));
  });
}

}  // namespace nightbench::engine
