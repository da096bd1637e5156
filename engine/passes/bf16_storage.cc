#include "engine/ops/ops.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriter.h"

namespace nightbench::engine {
namespace {

// A shortcut that is rounded n times has about sqrt(1 + n / 2) times the error of a product whose
// operands are. The accuracy rule allows 3.
constexpr int kMostRoundings = 8;

// Whether all that read a value can do with its bf16.
std::vector<bool> FindNarrowable(const Graph& graph) {
  std::vector<bool> narrowable(graph.size(), true);
  for (const Output& output : graph.outputs()) narrowable[output.value] = false;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    if (node.type.dtype != DType::kFloat32) narrowable[id] = false;
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      const Bf16Input use =
          node.op->bf16.input ? node.op->bf16.input(node, slot) : Bf16Input::kNever;
      const bool accepts =
          use == Bf16Input::kHarmless || (use == Bf16Input::kPassedOn && narrowable[id]);
      if (node.has(slot) && !accepts) narrowable[node.input(slot)] = false;
    }
  }
  return narrowable;
}

}  // namespace

int StoreAsBf16(Graph& graph) {
  graph.Prune();
  const std::vector<bool> narrowable = FindNarrowable(graph);
  // How often each value has been rounded since a product last made it anew.
  std::vector<int> roundings(graph.size());
  return Rewrite(graph, [&](Rewriter& rewriter, NodeId id) {
    const Node& node = rewriter[id];
    const bool is_product = node.op->packing != nullptr;
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (node.has(slot) && (!is_product || slot == kResidual))
        roundings[id] = std::max(roundings[id], roundings[node.input(slot)]);
    }
    const bool adds_a_rounding = is_product && node.has(kResidual);
    if (!narrowable[id] || !node.op->bf16.writes ||
        (adds_a_rounding && roundings[id] >= kMostRoundings))
      return false;
    roundings[id] += is_product;
    Node marked = node;
    marked.attributes[kStoresBf16] = int64_t{1};
    return rewriter.Replace(id, std::move(marked));
  });
}

}  // namespace nightbench::engine
