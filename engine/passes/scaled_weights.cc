#include "engine/ops/conv.h"
#include "engine/ops/ops.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriter.h"
#include "kernels/base/cpu.h"
#include "kernels/prepared/method.h"

namespace nightbench::engine {
namespace {

using kernels::CeilDiv;
using kernels::Method;

// Such a product runs a few rows at a time, which is too few for Strassen.
bool PaysInShortBlocks(int64_t rows, int64_t columns, int64_t depth) {
  return kernels::HasSpareAdders() && Method::Pays(rows, columns, depth);
}

bool PaysForConv(const Node& conv, const Shape& weights, const Shape& output) {
  const int64_t filters = weights[0] / conv.Get<int64_t>("group", 1);
  const auto side = conv.Get<int64_t>(kWinogradSide);
  if (side == 0) {
    return !IsDepthwise(conv, weights) &&
           Method::Pays(output[0] * output[2] * output[3], filters, Elements(weights) / weights[0]);
  }
  const int64_t tiles = output[0] * CeilDiv(output[2], side) * CeilDiv(output[3], side);
  // Each block fetches every point's weights anew, so it needs twice the width.
  return PaysInShortBlocks(tiles, filters / 2, weights[1]);
}

}  // namespace

int UseScaledWeights(Graph& graph, const Sizes& sizes) {
  graph.Prune();
  const std::vector<Type> types = graph.TypesAt(sizes);
  return Rewrite(graph, [&](Rewriter& rewriter, NodeId id) {
    Node node = rewriter[id];
    const bool expands = node.Is(kExpandDepthwise);
    if (!expands && !node.Is(kConv) && !node.Is(kMatMul)) return false;
    const Node* constant = rewriter.Input(node, expands ? kExpandWeights : kWeights, kConstant);
    if (constant == nullptr) return false;
    const Shape& weights = constant->constant.shape();
    const Shape source = ValuesOf(types[node.input(kSource)].shape);
    const bool pays = expands ? PaysInShortBlocks(source[2] * source[3], weights[0], weights[1])
                      : node.Is(kConv)
                          ? PaysForConv(node, weights, ValuesOf(types[id].shape))
                          : weights.size() == 2 &&
                                Method::Pays(Elements(source) / weights[0], weights[1], weights[0]);
    if (!pays) return false;
    node.attributes[kScaledWeights] = int64_t{1};
    return rewriter.Replace(id, std::move(node));
  });
}

}  // namespace nightbench::engine
