#include "engine/ops/conv.h"
#include "engine/ops/ops.h"
#include "engine/passes/discards.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriter.h"
#include "kernels/base/cpu.h"

namespace nightbench::engine {

int MergeThinGroups(Graph& graph) {
  graph.Prune();
  const std::vector<Discards> discards = FindDiscards(graph);
  return Rewrite(graph, [&](Rewriter& rewriter, NodeId id) {
    // Zero times NaN is NaN, so one group could spoil another.
    if (discards[id].channels) return false;
    const Node& conv = rewriter[id];
    const Node* weights = conv.Is(kConv) ? rewriter.Input(conv, kWeights, kConstant) : nullptr;
    if (weights == nullptr || IsDepthwise(conv, weights->constant.shape())) return false;
    Shape shape = weights->constant.shape();
    const auto groups = conv.Get<int64_t>("group", 1);
    const int64_t filters = shape[0] / groups;
    int64_t merged = std::max<int64_t>(1, kernels::VectorLanes() / filters);
    while (groups % merged != 0) --merged;
    if (merged == 1) return false;

    const std::vector<float> thin = FloatsOf(weights->constant);
    const int64_t size = std::ssize(thin) / shape[0];
    std::vector<float> wide(thin.size() * merged);
    for (int64_t filter = 0; filter < shape[0]; ++filter) {
      std::copy_n(&thin[filter * size], size,
                  &wide[(filter * merged + filter / filters % merged) * size]);
    }
    shape[1] *= merged;
    Node node = conv;
    node.attributes["group"] = groups / merged;
    node.attributes[kMergedGroups] = merged * conv.Get<int64_t>(kMergedGroups, 1);
    node.SetInput(kWeights, rewriter.AddConstant(weights->name, Tensor::Of(shape, wide)));
    return rewriter.Replace(id, std::move(node));
  });
}

}  // namespace nightbench::engine
