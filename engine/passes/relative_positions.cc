#include "engine/ops/ops.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriter.h"

namespace nightbench::engine {
namespace {

// The limit of the Range(0, limit, 1) that an input lays along one axis of a matrix.
NodeId PositionsAlong(const Rewriter& rewriter, const Node& node, size_t slot, int64_t axis) {
  const Node* matrix = rewriter.Input(node, slot, kUnsqueeze);
  const Node* range = matrix ? rewriter.Input(*matrix, 0, kRange) : nullptr;
  const bool matches =
      range != nullptr && matrix->type.rank() == 2 && matrix->type.shape[1 - axis] == 1 &&
      rewriter.Numbers(*range, 0) == Ints{0} && rewriter.Numbers(*range, 2) == Ints{1};
  return matches ? range->input(1) : kAbsent;
}

// keys[None, :] - queries[:, None] has the same value all along each diagonal.
bool StartDiagonals(Rewriter& rewriter, NodeId id) {
  const Node& sub = rewriter[id];
  const NodeId keys = PositionsAlong(rewriter, sub, 0, 1);
  const NodeId queries = PositionsAlong(rewriter, sub, 1, 0);
  if (keys == kAbsent || queries == kAbsent) return false;
  const NodeId one = rewriter.AddConstant("one", Tensor::Of<int64_t>({}, {1}));
  const NodeId rows = rewriter.AddConstant("rows", Tensor::Of<int64_t>({1}, {0}));
  const NodeId first = rewriter.Add({&kSub, sub.name, {one, queries}});
  const NodeId distances = rewriter.Add({&kRange, sub.name, {first, keys, one}});
  const NodeId row = rewriter.Add({&kUnsqueeze, sub.name, {distances, rows}});
  return rewriter.Replace(id, {&kDiagonals, sub.name, {row, queries}, {{"axis", int64_t{0}}}});
}

int64_t AxisOf(const Node& diagonals) { return diagonals.Get<int64_t>("axis"); }

// Where the pair of axes that an input's Diagonals made ends up in the node's result, if the node
// treats all positions alike and keeps the two together.
std::optional<int64_t> AxisAfter(const Rewriter& rewriter, const Node& node, size_t slot) {
  const Node& diagonals = rewriter[node.input(slot)];
  const int64_t axis = AxisOf(diagonals);
  if (node.op->pointwise) return axis + node.type.rank() - diagonals.type.rank();
  if (node.Is(kGather) && slot == 1) {
    const int64_t rank = rewriter[node.input(0)].type.rank();
    return (node.Get<int64_t>("axis") + rank) % rank + axis;
  }
  if (!node.Is(kTranspose)) return std::nullopt;
  const Ints permutation = node.Get<Ints>("perm");
  const auto pair = std::ranges::search(permutation, Ints{axis, axis + 1});
  return pair.empty() ? std::nullopt : std::optional(pair.begin() - permutation.begin());
}

// node(Diagonals(x)) becomes Diagonals(node(x)).
bool SinkDiagonals(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter[id];
  Node compact = node;
  const Node* first = nullptr;
  std::optional<int64_t> axis;
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    const Node* diagonals = rewriter.Input(node, slot, kDiagonals);
    if (diagonals == nullptr) {
      const bool varies = node.op->pointwise && node.has(slot) &&
                          Product(rewriter[node.input(slot)].type.shape) != 1;
      if (varies) return false;
      continue;
    }
    const std::optional<int64_t> after = AxisAfter(rewriter, node, slot);
    const bool differs =
        first != nullptr &&
        (after != axis || diagonals->input(1) != first->input(1) ||
         diagonals->type.shape[AxisOf(*diagonals) + 1] != first->type.shape[AxisOf(*first) + 1]);
    if (!after || differs) return false;
    first = diagonals;
    axis = after;
    compact.inputs[slot] = diagonals->input(0);
  }
  if (first == nullptr) return false;
  const NodeId row = rewriter.Add(std::move(compact));
  return rewriter.Replace(id, {&kDiagonals, node.name, {row, first->input(1)}, {{"axis", *axis}}});
}

}  // namespace

int CompactRelativePositions(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    return (rewriter[id].Is(kSub) && StartDiagonals(rewriter, id)) || SinkDiagonals(rewriter, id);
  });
}

}  // namespace nightbench::engine
