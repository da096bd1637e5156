#include "models/model.h"

#include "engine/passes/passes.h"

namespace nightbench::models {

using engine::Dim;
using engine::DType;

ModelGraph BuildGraph(const Model& model, Weights& weights) {
  ModelGraph built;
  for (const InputSpec& input : model.inputs) {
    built.graph.AddInput(input.name, input.index_limit > 0 ? DType::kInt64 : DType::kFloat32,
                         input.shape);
  }
  Net net(built.graph, weights);
  model.define(net);
  weights.Finish();
  built.parameters = net.parameters();
  return built;
}

double CountGflop(engine::Graph graph, const engine::Sizes& sizes) {
  engine::FuseAttention(graph);
  return graph.FlopsAt(sizes, &engine::kAttention) / 1e9;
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
