// Passes that do at compile time the work that depends on weights alone.
#include "engine/ops/normalization.h"
#include "engine/ops/ops.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriter.h"
#include "engine/plan/planner.h"

namespace nightbench::engine {

int FoldConstants(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    const Node& node = rewriter[id];
    if (node.inputs.empty()) return false;
    const std::optional<Dims>& contents = node.type.contents;
    if (contents && std::ranges::all_of(*contents, &Dim::is_constant)) {
      return rewriter.Replace(
          id, ConstantNode(node.name, Tensor::Of(ValuesOf(node.type.shape), ValuesOf(*contents))));
    }
    const auto is_constant = [&](NodeId in) { return in == kAbsent || rewriter[in].Is(kConstant); };
    return std::ranges::all_of(node.inputs, is_constant) &&
           rewriter.Replace(id, ConstantNode(node.name, EvaluateConstant(rewriter.graph(), id)));
  });
}

int FoldBatchNorm(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    const Node& norm = rewriter[id];
    const Node* conv = norm.Is(kBatchNormalization) ? rewriter.Fusable(norm, 0, kConv) : nullptr;
    if (conv == nullptr || conv->has(kResidual) || conv->attributes.contains(kActivation))
      return false;
    const Node* weights = rewriter.Input(*conv, kWeights, kConstant);
    const Node* bias = rewriter.Input(*conv, kBias, kConstant);
    if (weights == nullptr || (conv->has(kBias) && bias == nullptr)) return false;
    std::vector<float> statistics[4];
    for (size_t i = 0; i < 4; ++i) {
      const Node* statistic = rewriter.Input(norm, i + 1, kConstant);
      if (statistic == nullptr) return false;
      statistics[i] = FloatsOf(statistic->constant);
    }

    const int64_t filters = weights->constant.shape()[0];
    std::vector<float> factor(filters);
    std::vector<float> offset(filters);
    ReduceBatchNorm(
        norm,
        {statistics[0].data(), statistics[1].data(), statistics[2].data(), statistics[3].data()},
        filters, factor.data(), offset.data());
    std::vector<float> scaled = FloatsOf(weights->constant);
    const int64_t filter_size = std::ssize(scaled) / filters;
    for (int64_t filter = 0; filter < filters; ++filter) {
      for (int64_t i = 0; i < filter_size; ++i) scaled[filter * filter_size + i] *= factor[filter];
      if (bias != nullptr) offset[filter] += bias->constant.At<float>(filter) * factor[filter];
    }
    Node folded = *conv;
    folded.SetInput(kWeights, rewriter.AddConstant(weights->name,
                                                   Tensor::Of(weights->constant.shape(), scaled)));
    folded.SetInput(kBias,
                    rewriter.AddConstant(conv->name + ".bias", Tensor::Of({filters}, offset)));
    return rewriter.Replace(id, std::move(folded));
  });
}

int PackWeights(Graph& graph, bool bf16) {
  return Rewrite(graph, [bf16](Rewriter& rewriter, NodeId id) {
    if (rewriter[id].op->packing == nullptr) return false;
    Node node = rewriter[id];
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      const Node* weights = rewriter.Input(node, slot, kConstant);
      if (weights == nullptr || weights->constant.dtype != DType::kFloat32) continue;
      const Tensor& value = weights->constant;
      const std::optional<Packing> packing = node.op->packing(node, slot, value.layout, bf16);
      if (!packing) continue;
      Tensor packed{DType::kPacked, Layout::Dense(value.shape()), AllocateStorage(packing->bytes)};
      packing->pack(value.data<float>(), packed.storage.get());
      node.inputs[slot] = rewriter.AddConstant(weights->name, std::move(packed));
    }
    return node.inputs != rewriter[id].inputs && rewriter.Replace(id, std::move(node));
  });
}

}  // namespace nightbench::engine
