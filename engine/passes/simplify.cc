// Passes that clear away what exporters leave behind, so that the other passes see plain patterns.
#include "engine/ops/ops.h"
#include "engine/passes/passes.h"
#include "engine/passes/positions.h"
#include "engine/passes/rewriter.h"
#include "engine/plan/planner.h"

namespace nightbench::engine {
namespace {

// The input that the node gives back unchanged, where their shapes agree.
NodeId NeutralInput(const Rewriter& rewriter, const Node& node) {
  if (node.Is(kReshape) || node.Is(kExpand) || node.Is(kFlatten)) return node.input(0);
  if (node.Is(kTranspose) && node.Get<Ints>("perm") == RowMajor(node.type.rank()))
    return node.input(0);
  if (node.Is(kSlice) && (!node.has(4) || rewriter.Numbers(node, 4) == Ints{1}))
    return node.input(0);
  if (node.Is(kPad) && rewriter.Numbers(node, 1) == Ints(2 * node.type.rank(), 0))
    return node.input(0);
  if (node.Is(kWhere) && rewriter.Scalar(node, 0))
    return node.input(rewriter.Scalar(node, 0) != 0 ? 1 : 2);
  const bool ignores_one = node.Is(kMul) || node.Is(kDiv) || node.Is(kAnd);
  if (!ignores_one && !node.Is(kAdd) && !node.Is(kSub) && !node.Is(kOr)) return kAbsent;
  const double neutral = ignores_one ? 1 : 0;
  if (rewriter.Scalar(node, 1) == neutral) return node.input(0);
  return !node.Is(kSub) && !node.Is(kDiv) && rewriter.Scalar(node, 0) == neutral ? node.input(1)
                                                                                 : kAbsent;
}

bool DropNeutral(Rewriter& rewriter, NodeId id) {
  const NodeId kept = NeutralInput(rewriter, rewriter[id]);
  return kept != kAbsent && rewriter[kept].type.shape == rewriter[id].type.shape &&
         rewriter.Replace(id, {&kIdentity, rewriter[id].name, {kept}});
}

bool FoldScalars(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter[id];
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    if (!rewriter.Scalar(node, slot)) return false;
  }
  return node.op->pointwise &&
         rewriter.Replace(id, ConstantNode(node.name, EvaluateConstant(rewriter.graph(), id)));
}

// f(Expand(x), y) becomes Expand(f(x, y)).
bool SinkExpand(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter[id];
  for (size_t slot = 0; node.op->pointwise && slot < node.inputs.size(); ++slot) {
    const Node* expand = rewriter.Input(node, slot, kExpand);
    if (expand == nullptr) continue;
    Node compact = node;
    compact.inputs[slot] = expand->input(0);
    return rewriter.Replace(
        id, {&kExpand, node.name, {rewriter.Add(std::move(compact)), expand->input(1)}});
  }
  return false;
}

// The last two axes are swapped with all the others merged, and those are then split again.
bool TransposeUnmerged(Rewriter& rewriter, NodeId id) {
  const Node& split = rewriter[id];
  const Node* swap = split.Is(kReshape) ? rewriter.Input(split, 0, kTranspose) : nullptr;
  const Node* merge = swap ? rewriter.Input(*swap, 0, kReshape) : nullptr;
  if (merge == nullptr || swap->Get<Ints>("perm") != Ints{0, 2, 1} || split.type.rank() < 2)
    return false;
  Dims shape = split.type.shape;
  Order axes = RowMajor(split.type.rank());
  std::swap(shape.end()[-1], shape.end()[-2]);
  std::swap(axes.end()[-1], axes.end()[-2]);
  return shape == rewriter[merge->input(0)].type.shape &&
         std::equal(shape.end() - 2, shape.end(), merge->type.shape.end() - 2) &&
         rewriter.Replace(id, {&kTranspose, split.name, {merge->input(0)}, {{"perm", axes}}});
}

bool IsReadFromInputs(const Dim& size) { return size.is_constant() || size.symbol(); }

// Scores are reshaped only to have a mask added. The mask is reshaped instead.
bool AddUnsplit(Rewriter& rewriter, NodeId id) {
  const Node& merge = rewriter[id];
  const Node* add = merge.Is(kReshape) ? rewriter.Fusable(merge, 0, kAdd) : nullptr;
  const Node* split = add ? rewriter.Fusable(*add, 0, kReshape) : nullptr;
  const Node* scores =
      split && rewriter.Users(split->input(0)) == 1 ? &rewriter[split->input(0)] : nullptr;
  // Windowed attention has added a bias by then.
  const bool are_scores = scores && (scores->Is(kMatMul) ||
                                     (scores->Is(kAdd) && rewriter.Fusable(*scores, 0, kMatMul)));
  if (!are_scores || scores->type.shape != merge.type.shape || split->type.shape != add->type.shape)
    return false;
  // A shape with a -1 in it is read anew from the inputs, by the next pass.
  const bool is_spelt_out = rewriter[split->input(1)].type.contents == add->type.shape;
  if (!is_spelt_out && !std::ranges::all_of(add->type.shape, IsReadFromInputs)) return false;
  const NodeId shape =
      is_spelt_out ? split->input(1) : AddSizes(rewriter, add->input(0), 0, add->type.rank());
  Node mask = merge;
  mask.inputs[0] = rewriter.Add({&kExpand, add->name, {add->input(1), shape}});
  return rewriter.Replace(id, {&kAdd, add->name, {split->input(0), rewriter.Add(std::move(mask))}});
}

}  // namespace

int ReadSizesFromInputs(Graph& graph) {
  std::map<std::string, NodeId> sizes;
  const auto vector_of = [&](Rewriter& rewriter, const Dim& size) {
    if (size.is_constant())
      return rewriter.AddConstant("size", Tensor::Of<int64_t>({1}, {size.value()}));
    const std::string symbol = size.symbol().value();
    for (const NodeId input : rewriter.graph().inputs()) {
      const Dims& shape = rewriter[input].type.shape;
      const int64_t axis = std::ranges::find(shape, size) - shape.begin();
      if (sizes.contains(symbol) || axis == std::ssize(shape)) continue;
      sizes[symbol] =
          rewriter.Add({&kShape, symbol, {input}, {{"start", axis}, {"end", axis + 1}}});
    }
    return sizes.at(symbol);
  };
  return Rewrite(graph, [&](Rewriter& rewriter, NodeId id) {
    const Node& node = rewriter[id];
    if (!node.type.contents || node.inputs.empty() ||
        !std::ranges::all_of(*node.type.contents, IsReadFromInputs))
      return false;
    const Dims& contents = *node.type.contents;
    if (std::ranges::all_of(contents, &Dim::is_constant)) {
      return rewriter.Replace(
          id, ConstantNode(node.name, Tensor::Of(ValuesOf(node.type.shape), ValuesOf(contents))));
    }
    Node joined{node.type.rank() == 0 ? &kSqueeze : &kConcat, node.name};
    for (const Dim& size : contents) joined.inputs.push_back(vector_of(rewriter, size));
    return rewriter.Replace(id, std::move(joined));
  });
}

int RemoveNoOps(Graph& graph) {
  // One rewrite lays bare the next. Exported masks need four rounds.
  constexpr int kMaxRounds = 12;
  int total = 0;
  for (int round = 0, fired = 1; fired > 0 && round < kMaxRounds; ++round) {
    total += fired = Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
      return !rewriter[id].type.contents &&
             (DropNeutral(rewriter, id) || FoldScalars(rewriter, id) || SinkExpand(rewriter, id) ||
              TransposeUnmerged(rewriter, id) || AddUnsplit(rewriter, id));
    });
  }
  return total;
}

}  // namespace nightbench::engine
