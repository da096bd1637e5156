// Exporters spell masks as arithmetic on positions. Most of it comes to nothing.
#include "engine/passes/positions.h"

#include "engine/ops/ops.h"
#include "engine/passes/passes.h"

namespace nightbench::engine {
namespace {

// Enough for every mask, and a bound on the work for each node.
constexpr int kMaxDepth = 8;

bool IsUniform(const Positions& positions) {
  return std::ranges::count(positions.steps, Dim(0)) == std::ssize(positions.steps);
}

// Moves the steps to a shape that differs only in axes of size 1.
std::optional<Positions> Regrouped(const Positions& from, const Dims& old_shape,
                                   const Dims& shape) {
  Positions to{from.offset, Dims(shape.size())};
  size_t source = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    while (source < old_shape.size() && old_shape[source] == 1) ++source;
    if (source == old_shape.size() || old_shape[source] != shape[axis]) return std::nullopt;
    to.steps[axis] = from.steps[source++];
  }
  return to;
}

std::optional<Positions> Trace(const Rewriter& rewriter, NodeId id, const Dims& shape, int depth);

std::optional<Positions> TraceOwn(const Rewriter& rewriter, const Node& node, int depth) {
  const Dims& shape = node.type.shape;
  const auto contents = [&](size_t slot) {
    return rewriter[node.input(slot)].type.contents->front();
  };
  if (node.type.contents && node.type.contents->size() == 1)
    return Positions{node.type.contents->front(), Dims(shape.size())};
  if (node.Is(kRange)) return Positions{contents(0), {shape[0] == 1 ? 0 : contents(2)}};
  if (node.Is(kExpand)) return Trace(rewriter, node.input(0), shape, depth);
  if (node.Is(kUnsqueeze) || node.Is(kReshape)) {
    const Dims& old_shape = rewriter[node.input(0)].type.shape;
    const std::optional<Positions> from = Trace(rewriter, node.input(0), old_shape, depth);
    return from ? Regrouped(*from, old_shape, shape) : std::nullopt;
  }
  if (!node.Is(kAdd) && !node.Is(kSub) && !node.Is(kMul)) return std::nullopt;
  const std::optional<Positions> a = Trace(rewriter, node.input(0), shape, depth);
  const std::optional<Positions> b =
      a ? Trace(rewriter, node.input(1), shape, depth) : std::nullopt;
  if (!b) return std::nullopt;
  if (!node.Is(kMul)) return a->Plus(node.Is(kAdd) ? 1 : -1, *b);
  return IsUniform(*b) ? std::optional(Positions{0, b->steps}.Plus(b->offset, *a)) : std::nullopt;
}

std::optional<Positions> Trace(const Rewriter& rewriter, NodeId id, const Dims& shape, int depth) {
  const Node& node = rewriter[id];
  if (depth == kMaxDepth || node.type.dtype != DType::kInt64) return std::nullopt;
  std::optional<Positions> positions = TraceOwn(rewriter, node, depth + 1);
  for (int64_t back = 1; positions && back <= node.type.rank(); ++back) {
    if (positions->steps.end()[-back] != 0 && node.type.shape.end()[-back] != shape.end()[-back])
      return std::nullopt;
  }
  if (positions)
    positions->steps.insert(positions->steps.begin(), shape.size() - node.type.rank(), 0);
  return positions;
}

// position >= 0.
bool DropTruth(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter[id];
  if (!node.Is(kGreaterOrEqual) || rewriter.Scalar(node, 1) != 0 ||
      rewriter[node.input(0)].type.shape != node.type.shape)
    return false;
  const std::optional<Positions> positions = PositionsOf(rewriter, node.input(0), node.type.shape);
  const auto is_never_negative = [](const Dim& size) { return IsLess(size, 0) == 0; };
  if (!positions || !is_never_negative(positions->offset) ||
      !std::ranges::all_of(positions->steps, is_never_negative))
    return false;
  const NodeId truth = rewriter.AddConstant("true", Tensor::Of<int64_t>({}, {1}));
  return rewriter.Replace(
      id, {&kExpand, node.name, {truth, AddSizes(rewriter, node.input(0), 0, node.type.rank())}});
}

// The nodes that hold the coordinates of the rows that a Gather or GatherND picks.
std::vector<NodeId> CoordinatesOf(const Rewriter& rewriter, const Node& node) {
  if (node.Is(kGather) && node.Get<int64_t>("axis") == 0) return {node.input(1)};
  const Node* tuples = node.Is(kGatherND) ? rewriter.Input(node, 1, kConcat) : nullptr;
  if (tuples == nullptr || tuples->type.shape.back() != std::ssize(tuples->inputs) ||
      (tuples->Get<int64_t>("axis") + 1) % tuples->type.rank() != 0) {
    return {};
  }
  const auto is_column = [&](NodeId input) { return rewriter[input].type.shape.back() == 1; };
  return std::ranges::all_of(tuples->inputs, is_column) ? tuples->inputs : std::vector<NodeId>{};
}

// Picking every row in order is a reshape. A padding mask is read that way.
bool GatherInOrder(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter[id];
  const std::vector<NodeId> coordinates = CoordinatesOf(rewriter, node);
  if (coordinates.empty()) return false;
  const Dims& table = rewriter[node.input(0)].type.shape;
  const Dims& shape = rewriter[coordinates[0]].type.shape;
  Positions row{0, Dims(shape.size())};
  Dim rows = 1;
  for (size_t axis = coordinates.size(); axis-- > 0; rows = rows * table[axis]) {
    const std::optional<Positions> coordinate = PositionsOf(rewriter, coordinates[axis], shape);
    if (!coordinate) return false;
    row = row.Plus(rows, *coordinate);
  }
  Dim picked = 1;
  for (size_t axis = shape.size(); axis-- > 0; picked = picked * shape[axis]) {
    if (shape[axis] != 1 && row.steps[axis] != picked) return false;
  }
  if (row.offset != 0 || picked != rows) return false;
  const NodeId outer = AddSizes(rewriter, node.input(1), 0, std::ssize(shape) - node.Is(kGatherND));
  const NodeId inner =
      AddSizes(rewriter, node.input(0), std::ssize(coordinates), std::ssize(table));
  return rewriter.Replace(id, {&kReshape,
                               node.name,
                               {node.input(0), rewriter.Add({&kConcat, node.name, {outer, inner}})},
                               {{"allowzero", int64_t{1}}}});
}

}  // namespace

Positions Positions::Plus(const Dim& factor, const Positions& other) const {
  Positions sum{offset + factor * other.offset, steps};
  for (size_t axis = 0; axis < steps.size(); ++axis)
    sum.steps[axis] = steps[axis] + factor * other.steps[axis];
  return sum;
}

std::optional<Positions> PositionsOf(const Rewriter& rewriter, NodeId value, const Dims& shape) {
  return Trace(rewriter, value, shape, 0);
}

NodeId AddSizes(Rewriter& rewriter, NodeId value, int64_t start, int64_t end) {
  const Dims& shape = rewriter[value].type.shape;
  const Dims sizes(shape.begin() + start, shape.begin() + end);
  if (std::ranges::all_of(sizes, &Dim::is_constant))
    return rewriter.AddConstant("sizes", Tensor::Of({end - start}, ValuesOf(sizes)));
  return rewriter.Add({&kShape, rewriter[value].name, {value}, {{"start", start}, {"end", end}}});
}

int SimplifyMasks(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    return !rewriter[id].type.contents && (DropTruth(rewriter, id) || GatherInOrder(rewriter, id));
  });
}

}  // namespace nightbench::engine
