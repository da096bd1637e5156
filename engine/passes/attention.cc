#include "engine/ops/ops.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriter.h"

namespace nightbench::engine {
namespace {

// scale * product + bias.
struct Scores {
  const Node* product;
  float scale = 1;
  NodeId bias = kAbsent;
};

std::optional<float> ScalarIn(const Rewriter& rewriter, const Node& node, size_t slot) {
  const Node* scalar = rewriter.Input(node, slot, kConstant);
  if (scalar == nullptr || scalar->constant.elements() != 1) return std::nullopt;
  return scalar->constant.At<float>(0);
}

std::optional<Scores> MatchScores(const Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter[id];
  if (rewriter.Users(id) != 1) return std::nullopt;
  if (node.Is(kMatMul))
    return node.inputs.size() == 2 ? std::optional(Scores{&node}) : std::nullopt;
  if (!node.Is(kAdd) && !node.Is(kMul) && !node.Is(kDiv)) return std::nullopt;
  for (size_t side = 0; side < (node.Is(kDiv) ? 1 : 2); ++side) {
    std::optional<Scores> scores = MatchScores(rewriter, node.input(side));
    if (!scores || scores->bias != kAbsent || scores->product->type.shape != node.type.shape)
      continue;
    if (node.Is(kAdd)) return Scores{scores->product, scores->scale, node.input(1 - side)};
    if (const std::optional<float> factor = ScalarIn(rewriter, node, 1 - side)) {
      return Scores{scores->product,
                    node.Is(kMul) ? scores->scale * *factor : scores->scale / *factor};
    }
  }
  return std::nullopt;
}

Dims LeadingAxes(const Node& node) {
  const Dims& shape = node.type.shape;
  return {shape.begin(), shape.end() - std::min<int64_t>(2, node.type.rank())};
}

}  // namespace

int FuseAttention(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    const Node& mix = rewriter[id];
    const Node* softmax = mix.Is(kMatMul) ? rewriter.Fusable(mix, 0, kSoftmax) : nullptr;
    if (softmax == nullptr || mix.type.rank() < 3) return false;
    const auto axis = softmax->Get<int64_t>("axis", -1);
    const std::optional<Scores> scores = MatchScores(rewriter, softmax->input(0));
    if (!scores || (axis != -1 && axis != softmax->type.rank() - 1)) return false;

    const std::vector<NodeId> operands{scores->product->input(0), scores->product->input(1),
                                       mix.input(1)};
    for (const NodeId operand : operands) {
      if (LeadingAxes(rewriter[operand]) != LeadingAxes(mix)) return false;
    }
    Node attention{&kAttention, mix.name, operands, {{"scale", scores->scale}}};
    attention.inputs.push_back(scores->bias);
    return rewriter.Replace(id, std::move(attention));
  });
}

}  // namespace nightbench::engine
