// Passes that let a concatenation's reader take the parts where they lie.
#include "engine/ops/ops.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriter.h"

namespace nightbench::engine {
namespace {

// The node in the first slot, if it joins two tensors of one shape along this axis.
const Node* JoinedPair(const Rewriter& rewriter, const Node& user, int64_t axis) {
  const Node* concat = rewriter.Input(user, 0, kConcat);
  const bool matches =
      concat != nullptr && concat->inputs.size() == 2 && concat->type.dtype == DType::kFloat32 &&
      (concat->Get<int64_t>("axis") - axis) % concat->type.rank() == 0 &&
      rewriter[concat->input(0)].type.shape == rewriter[concat->input(1)].type.shape;
  return matches ? concat : nullptr;
}

}  // namespace

int FuseChannelShuffle(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    const Node& merge = rewriter[id];
    const Node* swap = merge.Is(kReshape) ? rewriter.Input(merge, 0, kTranspose) : nullptr;
    const Node* split = swap ? rewriter.Input(*swap, 0, kReshape) : nullptr;
    const Node* pair = split ? JoinedPair(rewriter, *split, 1) : nullptr;
    if (pair == nullptr || pair->type.rank() != 4 || merge.type.shape != pair->type.shape ||
        split->type.rank() < 3) {
      return false;
    }
    const Dims& image = pair->type.shape;
    const Dims& groups = split->type.shape;
    Order permutation = RowMajor(split->type.rank());
    std::swap(permutation[1], permutation[2]);
    return groups[0] == image[0] && groups[1] == 2 && groups[2] * 2 == image[1] &&
           swap->Get<Ints>("perm") == permutation &&
           rewriter.Replace(id, {&kInterleave, merge.name, pair->inputs});
  });
}

int FuseMirroredArgMax(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    const Node& argmax = rewriter[id];
    if (!argmax.Is(kArgMax) || argmax.Get<int64_t>("select_last_index") != 0 ||
        argmax.attributes.contains(kMirrored)) {
      return false;
    }
    const Node* pair = JoinedPair(rewriter, argmax, argmax.Get<int64_t>("axis"));
    const Node* negated = pair ? rewriter.Input(*pair, 1, kNeg) : nullptr;
    if (negated == nullptr || negated->input(0) != pair->input(0)) return false;
    Node mirrored = argmax;
    mirrored.inputs = negated->inputs;
    mirrored.attributes[kMirrored] = int64_t{1};
    return rewriter.Replace(id, std::move(mirrored));
  });
}

}  // namespace nightbench::engine
