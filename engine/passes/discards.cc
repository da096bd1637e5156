#include "engine/passes/discards.h"

#include "engine/ops/ops.h"

namespace nightbench::engine {
namespace {

bool Crops(const Graph& graph, const Node& pad) {
  return std::ranges::any_of(graph[pad.input(1)].type.contents.value(), [](const Dim& size) {
    return !size.is_constant() || size.value() < 0;
  });
}

// What a node itself leaves out of the input in a slot.
Discards DiscardedBy(const Graph& graph, const Node& node, size_t slot) {
  const Type& input = graph[node.input(slot)].type;
  if (node.Is(kSlice) && slot == 0 && input.rank() == 4) {
    const auto cuts = [&](int axis) { return node.type.shape[axis] != input.shape[axis]; };
    return {cuts(2) || cuts(3), cuts(1)};
  }
  const bool picks = node.Is(kSlice) || node.Is(kGather) || node.Is(kGatherND) ||
                     node.Is(kGatherElements) || node.Is(kScatterND) ||
                     (node.Is(kPad) && Crops(graph, node));
  const bool discards = (picks && slot == 0) || (node.Is(kWhere) && slot > 0);
  return {discards, discards};
}

// What of an input reaches only parts of the node's result that are discarded.
Discards PassedBack(const Node& node, size_t slot, Discards later) {
  if (node.Is(kGlobalAveragePool)) return {false, later.channels};
  const bool convolves = node.Is(kConv) || node.Is(kExpandDepthwise) || node.Is(kConvTranspose);
  if (convolves && slot == kSource)
    return {later.pixels, later.channels && node.Is(kConv) && node.Get<int64_t>("group", 1) > 1};
  const bool keeps_axes = convolves || node.op->pointwise || node.op->joins || node.Is(kSlice) ||
                          node.Is(kBatchNormalization) || node.Is(kMaxPool) ||
                          node.Is(kAveragePool) || node.Is(kResize);
  const bool any = later.pixels || later.channels;
  return keeps_axes ? later : Discards{any, any};
}

}  // namespace

std::vector<Discards> FindDiscards(const Graph& graph) {
  std::vector<Discards> discards(graph.size());
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (!node.has(slot) || node.type.contents) continue;
      for (const Discards some :
           {DiscardedBy(graph, node, slot), PassedBack(node, slot, discards[id])}) {
        discards[node.input(slot)].pixels |= some.pixels;
        discards[node.input(slot)].channels |= some.channels;
      }
    }
  }
  return discards;
}

}  // namespace nightbench::engine
