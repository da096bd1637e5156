#pragma once

#include <onnx/onnx_pb.h>

#include "models/onnx/file.h"

// An ONNX model as it lies on disk: one file, and perhaps more with its weights.
namespace nightbench::models {

struct StoredModel {
  onnx::ModelProto proto;  // With its external data in it.
  std::string hash;
};

// Throws InvalidModel, also for a model that would be over the limits once it is inlined.
StoredModel ReadStoredModel(const std::filesystem::path& path, const Reserve& reserve);

}  // namespace nightbench::models
