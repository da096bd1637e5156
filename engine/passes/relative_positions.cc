#include "engine/ops/ops.h"
#include "engine/passes/passes.h"
#include "engine/passes/positions.h"

namespace nightbench::engine {
namespace {

// The size of the node's axis that is `back` from the end, read from an operand that has it.
NodeId AddSize(Rewriter& rewriter, const Node& node, int64_t back) {
  const Type& first = rewriter[node.input(0)].type;
  const bool has_it =
      first.rank() >= back && first.shape.end()[-back] == node.type.shape.end()[-back];
  const NodeId operand = node.input(has_it ? 0 : 1);
  const int64_t axis = rewriter[operand].type.rank() - back;
  return AddSizes(rewriter, operand, axis, axis + 1);
}

// keys[None, :] - queries[:, None] has the same value all along each diagonal, and so has a
// comparison of the two.
bool StartDiagonals(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter[id];
  const Dims& shape = node.type.shape;
  const bool compares =
      node.Is(kLess) || node.Is(kLessOrEqual) || node.Is(kGreater) || node.Is(kGreaterOrEqual);
  if ((!compares && !node.Is(kSub)) || shape.size() < 2 ||
      Product({shape.begin(), shape.end() - 2}) != 1)
    return false;
  const std::optional<Positions> a = PositionsOf(rewriter, node.input(0), shape);
  const std::optional<Positions> b = PositionsOf(rewriter, node.input(1), shape);
  if (!a || !b) return false;
  const Positions difference = a->Plus(-1, *b);
  const Dim& step = difference.steps.back();
  if (step == 0 || !step.is_constant() || difference.steps.end()[-2] != 0 - step ||
      !difference.offset.is_constant())
    return false;

  const auto add = [&](const Op& op, std::vector<NodeId> inputs) {
    return rewriter.Add({&op, node.name, std::move(inputs)});
  };
  const auto integer = [&](int64_t value) {
    return rewriter.AddConstant(node.name, Tensor::Of<int64_t>({}, {value}));
  };
  const int64_t axis = node.type.rank() - 2;
  const NodeId queries = AddSize(rewriter, node, 2);
  const NodeId distances =
      add(kRange, {add(kSub, {integer(1), queries}), AddSize(rewriter, node, 1), integer(1)});
  NodeId row =
      add(kUnsqueeze,
          {distances, rewriter.AddConstant(node.name, Tensor::Of({axis + 1}, RowMajor(axis + 1)))});
  row =
      add(*node.op, {add(kMul, {row, integer(step.value())}), integer(-difference.offset.value())});
  return rewriter.Replace(id, {&kDiagonals, node.name, {row, queries}, {{"axis", axis}}});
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
  if (node.Is(kUnsqueeze) && rewriter.Numbers(node, 1) == Ints{0}) return axis + 1;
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
        (after != axis ||
         diagonals->type.shape[AxisOf(*diagonals)] != first->type.shape[AxisOf(*first)] ||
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
    return StartDiagonals(rewriter, id) || SinkDiagonals(rewriter, id);
  });
}

}  // namespace nightbench::engine
