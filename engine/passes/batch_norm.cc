#include "engine/passes/batch_norm.h"

#include "engine/ops/normalization.h"
#include "engine/ops/ops.h"
#include "engine/passes/passes.h"
#include "kernels/rows/reduce.h"

namespace nightbench::engine {

std::optional<ChannelAffine> AffineOfBatchNorm(const Rewriter& rewriter, const Node& norm) {
  std::vector<float> statistics[4];
  for (size_t i = 0; i < 4; ++i) {
    const Node* statistic = rewriter.Input(norm, i + 1, kConstant);
    if (statistic == nullptr) return std::nullopt;
    statistics[i] = FloatsOf(statistic->constant);
  }
  ChannelAffine affine{statistics[0], statistics[0]};
  ReduceBatchNorm(
      norm,
      {statistics[0].data(), statistics[1].data(), statistics[2].data(), statistics[3].data()},
      std::ssize(affine.factor), affine.factor.data(), affine.offset.data());
  return affine;
}

int FoldBatchNorm(Graph& graph) {
  return Rewrite(graph, [](Rewriter& rewriter, NodeId id) {
    const Node& norm = rewriter[id];
    const Node* conv = norm.Is(kBatchNormalization) ? rewriter.Fusable(norm, 0, kConv) : nullptr;
    if (conv == nullptr || conv->has(kResidual) || conv->attributes.contains(kActivation))
      return false;
    const Node* weights = rewriter.Input(*conv, kWeights, kConstant);
    const Node* bias = rewriter.Input(*conv, kBias, kConstant);
    std::optional<ChannelAffine> affine = AffineOfBatchNorm(rewriter, norm);
    if (!affine || weights == nullptr || (conv->has(kBias) && bias == nullptr)) return false;

    const Tensor scaled = RowMajorCopy(weights->constant);
    const int64_t filters = scaled.shape()[0];
    const int64_t size = scaled.elements() / filters;
    for (int64_t filter = 0; filter < filters; ++filter) {
      const float factor = affine->factor[filter];
      const kernels::Rows<float> row{scaled.data<float>() + filter * size, 0};
      kernels::ScaleRows(row, {&factor, 1}, row, size);
      if (bias != nullptr) affine->offset[filter] += bias->constant.At<float>(filter) * factor;
    }
    Node folded = *conv;
    folded.SetInput(kWeights, rewriter.AddConstant(weights->name, scaled));
    folded.SetInput(
        kBias, rewriter.AddConstant(conv->name + ".bias", Tensor::Of({filters}, affine->offset)));
    return rewriter.Replace(id, std::move(folded));
  });
}

}  // namespace nightbench::engine
