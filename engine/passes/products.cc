// Passes that move neighbouring work into a convolution or matmul.
#include "engine/ops/activation.h"
#include "engine/ops/conv.h"
#include "engine/ops/ops.h"
#include "engine/passes/batch_norm.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriter.h"

namespace nightbench::engine {
namespace {

Shape WeightsShape(const Rewriter& rewriter, const Node& conv) {
  return ValuesOf(rewriter[conv.input(kWeights)].type.shape);
}

// A convolution, or a matmul with one matrix of weights, that applies no activation yet.
bool IsOpenProduct(const Rewriter& rewriter, const Node& node) {
  return (node.Is(kConv) ||
          (node.Is(kMatMul) && rewriter[node.input(kWeights)].type.rank() == 2)) &&
         !node.attributes.contains(kActivation);
}

const Node* FusableProduct(const Rewriter& rewriter, const Node& user, size_t slot) {
  const Node& node = rewriter[user.input(slot)];
  return rewriter.Users(user.input(slot)) == 1 && IsOpenProduct(rewriter, node) ? &node : nullptr;
}

bool TakesResidual(const Rewriter& rewriter, const Node& product) {
  return !product.has(kResidual) &&
         !(product.Is(kConv) && IsDepthwise(product, WeightsShape(rewriter, product)));
}

Node With(Node node, size_t slot, NodeId input) {
  node.SetInput(slot, input);
  return node;
}

// The node that a pointwise convolution reads, if that can still scale its input.
const Node* FusableBeforePointwise(const Rewriter& rewriter, const Node& conv, const Op& op) {
  const bool can_scale =
      conv.Is(kConv) && !conv.has(kInputScale) && IsPointwise(conv, WeightsShape(rewriter, conv));
  return can_scale ? rewriter.Fusable(conv, kSource, op) : nullptr;
}

// Fuses one operand of an Add into a slot of the product that is its other operand.
int FuseAddend(Graph& graph, size_t slot,
               bool (*fits)(const Rewriter&, const Node& product, const Node& addend)) {
  return Rewrite(graph, [&](Rewriter& rewriter, NodeId id) {
    const Node& add = rewriter[id];
    if (!add.Is(kAdd)) return false;
    for (const size_t side : {0, 1}) {
      const Node* product = FusableProduct(rewriter, add, side);
      const NodeId addend = add.input(1 - side);
      if (product != nullptr && fits(rewriter, *product, rewriter[addend])) {
        return rewriter.Replace(id, With(*product, slot, addend));
      }
    }
    return false;
  });
}

// The first channel of a Slice that cuts only channels, one after the other.
std::optional<int64_t> FirstChannelOf(const Rewriter& rewriter, const Node& slice) {
  const std::optional<Ints> starts = rewriter.Numbers(slice, 1);
  const bool cuts_channels = rewriter.Numbers(slice, 3) == Ints{1} &&
                             (!slice.has(4) || rewriter.Numbers(slice, 4) == Ints{1});
  return cuts_channels && starts ? std::optional(starts->front()) : std::nullopt;
}

}  // namespace

int FuseBias(Graph& graph) {
  return FuseAddend(graph, kBias, [](const Rewriter&, const Node& product, const Node& addend) {
    return product.Is(kMatMul) && !product.has(kBias) &&
           addend.type.shape == Dims{product.type.shape.back()};
  });
}

int FuseResidual(Graph& graph) {
  return FuseAddend(
      graph, kResidual, [](const Rewriter& rewriter, const Node& product, const Node& addend) {
        return TakesResidual(rewriter, product) && addend.type.shape == product.type.shape;
      });
}

int FusePartialResidual(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    const Node& concat = rewriter[id];
    if (!concat.Is(kConcat) || concat.inputs.size() != 2 || concat.Get<int64_t>("axis") != 1) {
      return false;
    }
    const Node* add = rewriter.Fusable(concat, 0, kAdd);
    const Node* rest = rewriter.Fusable(concat, 1, kSlice);
    const Node* conv = rest ? rewriter.Input(*rest, 0, kConv) : nullptr;
    if (add == nullptr || conv == nullptr || rewriter.Users(rest->input(0)) != 2 ||
        !IsOpenProduct(rewriter, *conv) || !TakesResidual(rewriter, *conv) ||
        concat.type.shape != conv->type.shape) {
      return false;
    }
    for (const size_t side : {0, 1}) {
      const Node* first = rewriter.Fusable(*add, side, kSlice);
      const NodeId shortcut = add->input(1 - side);
      if (first != nullptr && first->input(0) == rest->input(0) &&
          rewriter[shortcut].type.shape == first->type.shape &&
          FirstChannelOf(rewriter, *first) == 0 &&
          FirstChannelOf(rewriter, *rest) == first->type.shape[1].value()) {
        return rewriter.Replace(id, With(*conv, kResidual, shortcut));
      }
    }
    return false;
  });
}

int FuseActivation(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    const std::optional<kernels::Activation> activation =
        ActivationOf(rewriter.graph(), rewriter[id]);
    const Node* product = activation ? FusableProduct(rewriter, rewriter[id], 0) : nullptr;
    if (product == nullptr) return false;
    Node fused = *product;
    fused.attributes[kActivation] = *activation;
    return rewriter.Replace(id, std::move(fused));
  });
}

int FuseInputClamp(Graph& graph) {
  const auto can_clamp = [&](const Node& conv) {
    if (!conv.Is(kConv) || conv.has(kInputScale) || conv.attributes.contains(kInputActivation))
      return false;
    const Shape weights = ValuesOf(graph[conv.input(kWeights)].type.shape);
    return IsPointwise(conv, weights) || IsDepthwise(conv, weights);
  };
  // It pays only if the clamp's result is then not needed at all.
  graph.Prune();
  std::vector<int> takers(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (can_clamp(graph[id])) ++takers[graph[id].input(kSource)];
  }
  return Rewrite(graph, [&](Rewriter& rewriter, NodeId id) {
    const Node& conv = rewriter[id];
    if (!can_clamp(conv)) return false;
    const Node& source = rewriter[conv.input(kSource)];
    const std::optional<kernels::Activation> clamp = ActivationOf(rewriter.graph(), source);
    if (!clamp || clamp->function != kernels::Activation::Function::kNone ||
        rewriter.Users(conv.input(kSource)) != takers[conv.input(kSource)]) {
      return false;
    }
    --takers[conv.input(kSource)];
    Node fused = With(conv, kSource, source.input(0));
    fused.attributes[kInputActivation] = *clamp;
    return rewriter.Replace(id, std::move(fused));
  });
}

int FuseInputScale(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    const Node* mul = FusableBeforePointwise(rewriter, rewriter[id], kMul);
    if (mul == nullptr) return false;
    const Dims& shape = mul->type.shape;
    for (const size_t side : {0, 1}) {
      const NodeId image = mul->input(side);
      const NodeId gate = mul->input(1 - side);
      if (rewriter[image].type.shape == shape &&
          rewriter[gate].type.shape == Dims{shape[0], shape[1], 1, 1}) {
        return rewriter.Replace(id, With(With(rewriter[id], kSource, image), kInputScale, gate));
      }
    }
    return false;
  });
}

int FuseInputNorm(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    const Node* norm = FusableBeforePointwise(rewriter, rewriter[id], kBatchNormalization);
    const std::optional<ChannelAffine> affine =
        norm ? AffineOfBatchNorm(rewriter, *norm) : std::nullopt;
    if (!affine) return false;
    const auto constant = [&](const std::vector<float>& values) {
      return rewriter.AddConstant(norm->name, Tensor::Of({std::ssize(values)}, values));
    };
    Node fused = With(rewriter[id], kSource, norm->input(0));
    fused.SetInput(kInputScale, constant(affine->factor));
    fused.SetInput(kInputShift, constant(affine->offset));
    return rewriter.Replace(id, std::move(fused));
  });
}

int FuseExpandDepthwise(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    const Node& depthwise = rewriter[id];
    if (!depthwise.Is(kConv) || !IsDepthwise(depthwise, WeightsShape(rewriter, depthwise)))
      return false;
    const Node* expand = rewriter.Fusable(depthwise, kSource, kConv);
    if (expand == nullptr || !IsPointwise(*expand, WeightsShape(rewriter, *expand)) ||
        expand->has(kResidual) || expand->has(kInputScale) ||
        expand->attributes.contains(kInputActivation) ||
        depthwise.attributes.contains(kInputActivation)) {
      return false;
    }
    Node fused = With(depthwise, kSource, expand->input(kSource));
    fused.op = &kExpandDepthwise;
    fused.SetInput(kExpandWeights, expand->input(kWeights));
    fused.SetInput(kExpandBias, expand->input(kBias));
    fused.attributes[kExpandActivation] = expand->Get<kernels::Activation>(kActivation);
    return rewriter.Replace(id, std::move(fused));
  });
}

}  // namespace nightbench::engine
