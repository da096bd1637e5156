#include "engine/ops/ops.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriter.h"

namespace nightbench::engine {
namespace {

// scale * product, then each of `biases`.
struct Scores {
  const Node* product;
  float scale = 1;
  // An Add or a Where, and the slot in which it takes the scores.
  std::vector<std::pair<const Node*, size_t>> biases{};
};

// What a node multiplies its input in a slot by, if that is all it does.
std::optional<float> FactorOf(const Rewriter& rewriter, const Node& node, size_t slot) {
  if (!node.Is(kMul) && !(node.Is(kDiv) && slot == 0)) return std::nullopt;
  const std::optional<double> scalar = rewriter.Scalar(node, 1 - slot);
  if (!scalar || rewriter[node.input(slot)].type.shape != node.type.shape) return std::nullopt;
  return node.Is(kMul) ? *scalar : 1 / *scalar;
}

// Adding so low a number to a score gives what replacing the score with it gives.
bool MasksOut(const Rewriter& rewriter, const Node& where, size_t slot) {
  return where.Is(kWhere) && rewriter.Scalar(where, 3 - slot).value_or(0) <= -1e30;
}

std::optional<Scores> MatchScores(const Rewriter& rewriter, NodeId id, int depth = 0) {
  constexpr int kMaxDepth = 6;
  const Node& node = rewriter[id];
  if (rewriter.Users(id) != 1) return std::nullopt;
  if (node.Is(kMatMul))
    return node.inputs.size() == 2 ? std::optional(Scores{&node}) : std::nullopt;
  if (!node.op->pointwise || node.inputs.size() < 2 || depth == kMaxDepth) return std::nullopt;
  for (size_t slot = node.inputs.size() - 2; slot < node.inputs.size(); ++slot) {
    const std::optional<float> factor = FactorOf(rewriter, node, slot);
    if (!factor && !node.Is(kAdd) && !MasksOut(rewriter, node, slot)) continue;
    std::optional<Scores> scores = MatchScores(rewriter, node.input(slot), depth + 1);
    if (!scores || scores->product->type.shape != node.type.shape ||
        (factor && !scores->biases.empty()))
      continue;
    scores->scale *= factor.value_or(1);
    if (!factor) scores->biases.emplace_back(&node, slot);
    return scores;
  }
  return std::nullopt;
}

// Does to zero what the nodes did to the scores.
NodeId AddBias(Rewriter& rewriter, const Scores& scores) {
  NodeId bias = kAbsent;
  for (const auto& [node, slot] : scores.biases) {
    if (bias == kAbsent && node->Is(kAdd)) {
      bias = node->input(1 - slot);
      continue;
    }
    Node step = *node;
    step.inputs[slot] =
        bias != kAbsent ? bias : rewriter.AddConstant("zero", Tensor::Of<float>({}, {0}));
    bias = rewriter.Add(std::move(step));
  }
  return bias;
}

// Exporters scale the queries and the keys by the root of the scale each.
NodeId Unscaled(const Rewriter& rewriter, NodeId operand, float& scale) {
  const std::optional<float> factor = FactorOf(rewriter, rewriter[operand], 0);
  scale *= factor.value_or(1);
  return factor ? rewriter[operand].input(0) : operand;
}

// The softmax in Where(IsNaN(softmax), 0, softmax), with which exporters zero rows that are all
// masked.
const Node* GuardedSoftmax(const Rewriter& rewriter, const Node& mix) {
  const Node* guard = rewriter.Fusable(mix, 0, kWhere);
  const Node* test = guard ? rewriter.Fusable(*guard, 0, kIsNaN) : nullptr;
  const bool matches = test != nullptr && test->input(0) == guard->input(2) &&
                       rewriter.Scalar(*guard, 1) == 0 && rewriter.Users(guard->input(2)) == 2 &&
                       guard->type.shape == test->type.shape;
  return matches ? rewriter.Input(*guard, 2, kSoftmax) : nullptr;
}

Dims LeadingAxes(const Node& node) {
  const Dims& shape = node.type.shape;
  return {shape.begin(), shape.end() - std::min<int64_t>(2, node.type.rank())};
}

}  // namespace

int FuseAttention(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    const Node& mix = rewriter[id];
    if (!mix.Is(kMatMul) || mix.type.rank() < 3) return false;
    const Node* guarded = GuardedSoftmax(rewriter, mix);
    const Node* softmax = guarded ? guarded : rewriter.Fusable(mix, 0, kSoftmax);
    if (softmax == nullptr) return false;
    const auto axis = softmax->Get<int64_t>("axis", -1);
    std::optional<Scores> scores = MatchScores(rewriter, softmax->input(0));
    if (!scores || (axis != -1 && axis != softmax->type.rank() - 1)) return false;

    std::vector<NodeId> operands{Unscaled(rewriter, scores->product->input(0), scores->scale),
                                 Unscaled(rewriter, scores->product->input(1), scores->scale),
                                 mix.input(1)};
    for (const NodeId operand : operands) {
      if (LeadingAxes(rewriter[operand]) != LeadingAxes(mix)) return false;
    }
    operands.push_back(AddBias(rewriter, *scores));
    return rewriter.Replace(
        id, {&kAttention,
             mix.name,
             std::move(operands),
             {{"scale", scores->scale}, {kZeroesNanRows, int64_t{guarded != nullptr}}}});
  });
}

}  // namespace nightbench::engine
