#include "models/model.h"

#include <fmt/format.h>

#include "engine/passes/passes.h"

namespace nightbench::models {

using engine::Dim;
using engine::DType;

engine::Graph GraphOfInputs(const Model& model) {
  engine::Graph graph;
  for (const InputSpec& input : model.inputs) {
    const DType dtype = input.index_limit > 0 ? DType::kInt64 : DType::kFloat32;
    graph.AddInput(input.name, input.draw ? input.draw->dtype : dtype, input.shape);
  }
  return graph;
}

ModelGraph BuildGraph(const Model& model, Weights& weights) {
  ModelGraph built{GraphOfInputs(model)};
  Net net(built.graph, weights);
  model.define(net);
  weights.Finish();
  built.parameters = net.parameters();
  return built;
}

void RequireAllowed(const Model& model, const engine::Sizes& sizes) {
  for (const Extent& extent : model.extents) {
    const int64_t size = sizes.at(extent.symbol);
    const auto require = [&](bool holds, const char* rule, int64_t bound) {
      if (holds) return;
      throw engine::InvalidModel(fmt::format("{} needs a {} that is {} {}, not {}", model.name,
                                             extent.symbol, rule, bound, size));
    };
    require(size >= extent.least, "at least", extent.least);
    require(size <= extent.most, "at most", extent.most);
    require((size - extent.small) % extent.step == 0, "a multiple of", extent.step);
  }
}

double CountGflop(engine::Graph graph, const engine::Sizes& sizes) {
  graph.Prune();
  bool may_attend = false;
  for (NodeId id = 0; id < graph.size(); ++id) may_attend |= graph[id].Is(engine::kSoftmax);
  if (may_attend) {
    engine::ReadSizesFromInputs(graph);
    engine::RemoveNoOps(graph);
    engine::FuseAttention(graph);
  }
  const engine::Op* left_out = &engine::kAttention;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].Is(engine::kAttention) && graph[id].type.rank() > 4) left_out = nullptr;
  }
  return graph.FlopsAt(sizes, left_out) / 1e9;
}

Model ImageModel(std::string name, std::string suite, int64_t batch, int64_t side,
                 std::function<void(Net&)> define) {
  return {
      .name = std::move(name),
      .aliases = {},
      .suite = std::move(suite),
      .batch = batch,
      .extents = {{"height", side, 67}, {"width", side, 80}},
      .inputs = {{"input", {Dim::Symbol(kBatch), 3, Dim::Symbol("height"), Dim::Symbol("width")}}},
      .define = std::move(define)};
}

}  // namespace nightbench::models
