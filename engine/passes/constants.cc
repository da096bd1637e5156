// Passes that do at compile time the work that depends on weights alone.
#include "engine/ops/ops.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriter.h"
#include "engine/plan/planner.h"

namespace nightbench::engine {
namespace {

bool PackInputs(Rewriter& rewriter, NodeId id, Precision precision) {
  Node node = rewriter[id];
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    const Node* weights = rewriter.Input(node, slot, kConstant);
    if (weights == nullptr || weights->constant.dtype != DType::kFloat32) continue;
    const Tensor& value = weights->constant;
    const std::optional<Packing> packing = node.op->packing(node, slot, value.layout, precision);
    if (!packing) continue;
    Tensor packed{DType::kPacked, Layout::Dense(value.shape()), AllocateStorage(packing->bytes)};
    packing->pack(value.data<float>(), packed.storage.get());
    node.inputs[slot] = rewriter.AddConstant(weights->name, std::move(packed));
  }
  return node.inputs != rewriter[id].inputs && rewriter.Replace(id, std::move(node));
}

}  // namespace

int FoldConstants(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    const Node& node = rewriter[id];
    if (node.inputs.empty()) return false;
    const std::optional<Dims>& contents = node.type.contents;
    if (contents && std::ranges::all_of(*contents, &Dim::is_constant)) {
      return rewriter.Replace(
          id, ConstantNode(node.name, Tensor::Of(ValuesOf(node.type.shape), ValuesOf(*contents))));
    }
    const auto is_constant = [&](NodeId in) { return in == kAbsent || rewriter[in].Is(kConstant); };
    return std::ranges::all_of(node.inputs, is_constant) &&
           rewriter.Replace(id, ConstantNode(node.name, EvaluateConstant(rewriter.graph(), id)));
  });
}

int PackWeights(Graph& graph, Precision precision) {
  graph.Prune();
  // Each original is freed as its copy is made. With the largest first, the rest fit in its place.
  std::vector<std::pair<int64_t, NodeId>> by_size;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op->packing == nullptr) continue;
    const Node& weights = graph[graph[id].input(kWeights)];
    by_size.emplace_back(weights.Is(kConstant) ? -weights.constant.elements() : 0, id);
  }
  std::ranges::sort(by_size);
  Rewriter rewriter(graph);
  int fired = 0;
  for (const auto& [size, id] : by_size) fired += PackInputs(rewriter, id, precision);
  graph.Prune();
  return fired;
}

}  // namespace nightbench::engine
