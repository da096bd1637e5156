#include "engine/worker/describe.h"

#include <nlohmann/json.hpp>

#include "models/inputs.h"
#include "models/onnx/import.h"

namespace nightbench::worker {
namespace {

Json FeedsOf(const Case& loaded) {
  const models::Model& model = *loaded.model;
  Json feeds = Json::array();
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    const models::InputSpec& input = model.inputs[i];
    Json shapes = Json::array({models::ShapeAt(input, loaded.sizes)});
    for (const engine::Sizes& sizes : *model.check_sizes)
      shapes.push_back(models::ShapeAt(input, sizes));
    feeds.push_back(
        {{"name", input.name},
         {"type", loaded.onnx->input_types()[i]},
         {"shapes", shapes},
         {"range", input.draw ? Json::array({input.draw->least, input.draw->most}) : Json()}});
  }
  return feeds;
}

}  // namespace

Json DescribeOnnx(const Case& loaded) {
  if (!loaded.onnx) throw engine::InvalidModel("only an ONNX file can be described");
  Json reply{{"case", loaded.ToJson()}, {"model_hash", loaded.onnx->hash()}};
  try {
    models::ModelGraph built = loaded.onnx->Import(loaded.sizes, /*dynamic=*/false);
    reply["parameters"] = built.parameters;
    reply["gflop"] = models::CountGflop(std::move(built.graph), loaded.sizes);
  } catch (const engine::InvalidModel& error) {
    reply["unsupported"] = error.what();
  }
  reply["feeds"] = FeedsOf(loaded);
  return reply;
}

Json ListOnnxOperators() {
  Json operators = Json::array();
  for (const models::OnnxOperator& op : models::OnnxOperators()) {
    operators.push_back({{"name", op.name}, {"attributes", op.attributes}, {"limits", op.limits}});
  }
  return {{"operators", operators}};
}

}  // namespace nightbench::worker
