#pragma once

#include <nlohmann/json_fwd.hpp>

#include "engine/program/program.h"
#include "models/onnx/onnx.h"

namespace nightbench::worker {

using Json = nlohmann::ordered_json;

struct UnknownModel : engine::InvalidModel {
  using InvalidModel::InvalidModel;
};

// What a `load` request asks for, with its inputs made or read.
struct Case {
  explicit Case(const Json& request);

  // The weights are made or read anew each time, so that only a compiled copy stays in memory.
  models::ModelGraph BuildGraph() const;
  // As it will be executed.
  Json ToJson() const;

  std::unique_ptr<models::OnnxModel> onnx;  // Null for a built-in model.
  const models::Model* model;
  std::string backend;
  engine::CompileOptions options;
  std::optional<std::string> weights_path;
  engine::NamedTensors inputs;
  engine::Sizes sizes;
};

}  // namespace nightbench::worker
