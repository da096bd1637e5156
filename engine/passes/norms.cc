// Finds the norms and pools that an exporter has spelt out as means.
#include "engine/ops/ops.h"
#include "engine/ops/reduction.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriter.h"

namespace nightbench::engine {
namespace {

// The value whose last axis the input in a slot is the mean of.
NodeId MeanOf(const Rewriter& rewriter, const Node& node, size_t slot) {
  const Node* mean = rewriter.Input(node, slot, kReduceMean);
  const bool matches = mean != nullptr && KeepsAxes(*mean) &&
                       ReducedAxes(rewriter.graph(), *mean) == Ints{mean->type.rank() - 1};
  return matches ? mean->input(0) : kAbsent;
}

// The value that a node squares.
NodeId Squared(const Rewriter& rewriter, const Node& node) {
  const bool squares = (node.Is(kPow) && rewriter.Scalar(node, 1) == 2) ||
                       (node.Is(kMul) && node.input(0) == node.input(1));
  return squares ? node.input(0) : kAbsent;
}

// The value that a node takes its own mean from.
NodeId Centred(const Rewriter& rewriter, const Node& node) {
  return node.Is(kSub) && MeanOf(rewriter, node, 1) == node.input(0) ? node.input(0) : kAbsent;
}

// The node under the square root that `node` divides its operand on `side` by.
const Node* Radicand(const Rewriter& rewriter, const Node& node, size_t side) {
  const Node* root = &rewriter[node.input(1 - side)];
  if (node.Is(kMul)) {
    if (root->Is(kPow) && rewriter.Scalar(*root, 1) == -0.5) return &rewriter[root->input(0)];
    if (!root->Is(kReciprocal) && !(root->Is(kDiv) && rewriter.Scalar(*root, 0) == 1))
      return nullptr;
    root = &rewriter[root->inputs.back()];
  }
  return root->Is(kSqrt) ? &rewriter[root->input(0)] : nullptr;
}

// x / sqrt(mean(x * x) + epsilon) becomes a norm whose scale is all ones.
bool StartNorm(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter[id];
  for (size_t side = 0; side < (node.Is(kMul) ? 2 : node.Is(kDiv) ? 1 : 0); ++side) {
    const Node* sum = Radicand(rewriter, node, side);
    if (sum == nullptr || !sum->Is(kAdd) || !rewriter.Scalar(*sum, 1)) continue;
    const NodeId squares = MeanOf(rewriter, *sum, 0);
    const NodeId x = node.input(side);
    const NodeId measured = squares == kAbsent ? kAbsent : Squared(rewriter, rewriter[squares]);
    if (measured == kAbsent || rewriter[x].type.shape != node.type.shape ||
        !node.type.shape.back().is_constant())
      continue;
    // The mean may be taken off twice over, in two nodes.
    const NodeId uncentred = Centred(rewriter, rewriter[x]);
    if (measured != x &&
        (uncentred == kAbsent || uncentred != Centred(rewriter, rewriter[measured])))
      continue;
    const int64_t width = node.type.shape.back().value();
    const NodeId ones =
        rewriter.AddConstant(node.name, Tensor::Of({width}, std::vector<float>(width, 1)));
    return rewriter.Replace(id, {uncentred == kAbsent ? &kRMSNormalization : &kLayerNormalization,
                                 node.name,
                                 {uncentred == kAbsent ? x : uncentred, ones},
                                 {{"epsilon", static_cast<float>(*rewriter.Scalar(*sum, 1))}}});
  }
  return false;
}

// An instance norm of [batch, groups, rest] that is reshaped back is a group norm.
bool StartGroupNorm(Rewriter& rewriter, NodeId id) {
  const Node& back = rewriter[id];
  const Node* norm =
      back.Is(kReshape) ? rewriter.Fusable(back, 0, kInstanceNormalization) : nullptr;
  const Node* grouped = norm ? rewriter.Input(*norm, 0, kReshape) : nullptr;
  if (grouped == nullptr) return false;
  const Dims& shape = rewriter[grouped->input(0)].type.shape;
  if (shape != back.type.shape || shape.size() < 2 || !shape[1].is_constant() ||
      shape[0] != grouped->type.shape[0] || !rewriter.Input(*norm, 1, kConstant) ||
      !rewriter.Input(*norm, 2, kConstant)) {
    return false;
  }
  const int64_t channels = shape[1].value();
  const int64_t groups = grouped->type.shape[1].value();
  if (groups == 0 || channels % groups != 0) return false;
  Node group_norm{&kGroupNormalization, norm->name, {grouped->input(0)}, norm->attributes};
  group_norm.attributes["num_groups"] = groups;
  for (const size_t slot : {1, 2}) {
    const Node& by_group = rewriter[norm->input(slot)];
    std::vector<float> values(channels);
    for (int64_t i = 0; i < channels; ++i)
      values[i] = by_group.constant.At<float>(i * groups / channels);
    group_norm.SetInput(slot, rewriter.AddConstant(by_group.name, Tensor::Of({channels}, values)));
  }
  return rewriter.Replace(id, std::move(group_norm));
}

// A constant factor goes into a norm's scale, and a constant vector that is added becomes its bias.
bool ExtendNorm(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter[id];
  for (size_t side = 0; side < (node.Is(kMul) || node.Is(kAdd) ? 2 : 0); ++side) {
    const Node* norm = rewriter.Fusable(node, side, kLayerNormalization);
    if (norm == nullptr && node.Is(kMul)) norm = rewriter.Fusable(node, side, kRMSNormalization);
    const Node* scale = norm ? rewriter.Input(*norm, 1, kConstant) : nullptr;
    const Node* other = rewriter.Input(node, 1 - side, kConstant);
    if (scale == nullptr || other == nullptr || norm->has(2) || norm->type.shape != node.type.shape)
      continue;
    const int64_t count = other->constant.elements();
    if (count != 1 && other->type.shape.back() != count) continue;
    std::vector<float> values = FloatsOf(scale->constant);
    for (int64_t i = 0; i < std::ssize(values); ++i)
      values[i] = (node.Is(kMul) ? values[i] : 1) * other->constant.At<float>(i % count);
    Node extended = *norm;
    extended.SetInput(
        node.Is(kMul) ? 1 : 2,
        rewriter.AddConstant(other->name, Tensor::Of(scale->constant.shape(), values)));
    return rewriter.Replace(id, std::move(extended));
  }
  return false;
}

// Likewise for a group norm, whose exporter applies a factor and a bias for each channel.
bool ExtendGroupNorm(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter[id];
  for (size_t side = 0; side < (node.Is(kMul) || node.Is(kAdd) ? 2 : 0); ++side) {
    const Node* norm = rewriter.Fusable(node, side, kGroupNormalization);
    const Node* other = rewriter.Input(node, 1 - side, kConstant);
    if (norm == nullptr || other == nullptr || norm->type.shape != node.type.shape ||
        !rewriter.Input(*norm, 1, kConstant) || !rewriter.Input(*norm, 2, kConstant)) {
      continue;
    }
    const int64_t channels = node.type.shape[1].value();
    const int64_t axis = other->type.rank() - node.type.rank() + 1;
    if (axis < 0 || other->constant.shape()[axis] != channels ||
        other->constant.elements() != channels) {
      continue;
    }
    Node extended = *norm;
    for (size_t slot = node.Is(kMul) ? 1 : 2; slot <= 2; ++slot) {
      std::vector<float> values = FloatsOf(rewriter[extended.input(slot)].constant);
      for (int64_t i = 0; i < channels; ++i) {
        const float operand = other->constant.At<float>(i);
        values[i] = node.Is(kMul) ? values[i] * operand : values[i] + operand;
      }
      extended.SetInput(slot, rewriter.AddConstant(extended.name, Tensor::Of({channels}, values)));
    }
    return rewriter.Replace(id, std::move(extended));
  }
  return false;
}

}  // namespace

int RecognizeNorms(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    return rewriter[id].type.dtype == DType::kFloat32 &&
           (StartNorm(rewriter, id) || StartGroupNorm(rewriter, id) || ExtendNorm(rewriter, id) ||
            ExtendGroupNorm(rewriter, id));
  });
}

int RecognizeGlobalPools(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    const Node& mean = rewriter[id];
    if (!mean.Is(kReduceMean) || mean.type.dtype != DType::kFloat32 ||
        rewriter[mean.input(0)].type.rank() != 4 ||
        ReducedAxes(rewriter.graph(), mean) != Ints{2, 3} || Product(mean.type.shape) == 0) {
      return false;
    }
    Node pool{&kGlobalAveragePool, mean.name, {mean.input(0)}};
    if (KeepsAxes(mean)) return rewriter.Replace(id, std::move(pool));
    return rewriter.Replace(id, {&kFlatten, mean.name, {rewriter.Add(std::move(pool))}});
  });
}

}  // namespace nightbench::engine
