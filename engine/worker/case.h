#pragma once

#include <nlohmann/json_fwd.hpp>

#include "engine/program/program.h"
#include "engine/worker/memory.h"
#include "models/onnx/onnx.h"

namespace nightbench::worker {

using Json = nlohmann::ordered_json;

struct UnknownModel : engine::InvalidModel {
  using InvalidModel::InvalidModel;
};

// What a `load` or `describe` request asks for.
struct Case {
  explicit Case(const Json& whole_request);

  // Builds the graph, once it is known that it fits with its inputs. Throws DoesNotFit.
  models::ModelGraph Prepare(bool will_check);
  // Likewise for the memory that the compiled program will touch when it runs.
  void RequireRoomFor(const engine::Program& program) const;
  // Seeded ones, unless a file gave them.
  void MakeInputs();
  // The weights are made or read anew each time, so that only a compiled copy stays in memory.
  models::ModelGraph BuildGraph() const;
  bool is_amp() const { return options.precision == engine::Precision::kBf16; }
  // As it will be executed.
  Json ToJson() const;

  MemoryBudget memory;
  std::unique_ptr<models::OnnxModel> onnx;  // Null for a built-in model.
  const models::Model* model;
  std::string backend;
  engine::CompileOptions options;
  std::optional<std::string> weights_path;
  engine::NamedTensors inputs;
  engine::Sizes sizes;

 private:
  Case(const Json& request, std::optional<double> memory_mb);

  double resident_bytes_ = 0;
};

}  // namespace nightbench::worker
