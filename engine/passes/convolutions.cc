// Passes that choose how a convolution is computed.
#include "engine/ops/conv.h"
#include "engine/ops/ops.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriter.h"
#include "kernels/base/cpu.h"
#include "kernels/winograd/winograd.h"

namespace nightbench::engine {
namespace {

// The side of the tiles that take the least time, or 0 if the direct algorithm does.
int64_t BestWinogradSide(const Shape& output) {
  // With fewer rows than this a product waits for its weights to come from memory.
  constexpr int64_t kLeastRows = 12;
  int64_t best = 0;
  int64_t least = 9 * std::max(output[2] * output[3], kLeastRows);
  for (const int64_t side : {2, 4}) {
    const int64_t tiles = kernels::CeilDiv(output[2], side) * kernels::CeilDiv(output[3], side);
    const int64_t cost = kernels::WinogradPoints(side) * std::max(tiles, kLeastRows);
    if (cost < least) std::tie(best, least) = std::pair(side, cost);
  }
  return best;
}

}  // namespace

int MergeThinGroups(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    const Node& conv = rewriter[id];
    const Node* weights = conv.Is(kConv) ? rewriter.Input(conv, kWeights, kConstant) : nullptr;
    if (weights == nullptr || IsDepthwise(conv, weights->constant.shape())) return false;
    Shape shape = weights->constant.shape();
    const auto groups = conv.Get<int64_t>("group", 1);
    const int64_t filters = shape[0] / groups;
    int64_t merged = std::max<int64_t>(1, 2 * kernels::VectorLanes() / filters);
    while (groups % merged != 0) --merged;
    if (merged == 1) return false;

    const std::vector<float> thin = FloatsOf(weights->constant);
    const int64_t size = std::ssize(thin) / shape[0];
    std::vector<float> wide(thin.size() * merged);
    for (int64_t filter = 0; filter < shape[0]; ++filter) {
      std::copy_n(&thin[filter * size], size,
                  &wide[(filter * merged + filter / filters % merged) * size]);
    }
    shape[1] *= merged;
    Node node = conv;
    node.attributes["group"] = groups / merged;
    node.attributes[kMergedGroups] = merged * conv.Get<int64_t>(kMergedGroups, 1);
    node.SetInput(kWeights, rewriter.AddConstant(weights->name, Tensor::Of(shape, wide)));
    return rewriter.Replace(id, std::move(node));
  });
}

int UseWinograd(Graph& graph, const Sizes& sizes) {
  // With fewer channels or filters than this, the transforms cost what the products save.
  constexpr int64_t kLeastWidth = 16;
  graph.Prune();
  const std::vector<Type> types = graph.TypesAt(sizes);
  return Rewrite(graph, [&](Rewriter& rewriter, NodeId id) {
    const Node& conv = rewriter[id];
    const Node* weights = conv.Is(kConv) ? rewriter.Input(conv, kWeights, kConstant) : nullptr;
    if (weights == nullptr) return false;
    const Shape& shape = weights->constant.shape();
    const bool suits =
        shape[2] == 3 && shape[3] == 3 && conv.Get<Ints>("strides", {1, 1}) == Ints{1, 1} &&
        conv.Get<Ints>("dilations", {1, 1}) == Ints{1, 1} &&
        std::min(shape[1], shape[0] / conv.Get<int64_t>("group", 1)) >= kLeastWidth &&
        (!conv.has(kResidual) || rewriter[conv.input(kResidual)].type.shape == conv.type.shape);
    const int64_t side = suits ? BestWinogradSide(ValuesOf(types[id].shape)) : 0;
    if (side == 0) return false;
    Node node = conv;
    node.attributes[kWinogradSide] = side;
    return rewriter.Replace(id, std::move(node));
  });
}

}  // namespace nightbench::engine
