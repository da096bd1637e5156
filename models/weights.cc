#include "models/weights.h"

#include <fmt/ranges.h>

#include <cstring>

#include "engine/graph/graph.h"

namespace nightbench::models {

using engine::DType;
using engine::Tensor;

Tensor SeededWeights::Get(const WeightRequest& request) {
  return engine::SeededFloats(request.name, request.shape, request.seeded);
}

Tensor AbsentWeights::Get(const WeightRequest& request) {
  return {DType::kFloat32, engine::Layout::Dense(request.shape), nullptr};
}

CheckpointWeights::CheckpointWeights(const std::filesystem::path& path) : file_(path) {
  const std::vector<std::string> names = file_.Names();
  unused_.insert(names.begin(), names.end());
}

Tensor CheckpointWeights::Get(const WeightRequest& request) {
  std::vector<std::string> names = request.tied;
  names.insert(names.begin(), request.name);
  std::erase_if(names, [&](const std::string& name) { return !file_.Has(name); });
  if (names.empty()) Fail("it has no " + request.name);

  Tensor first;
  for (const std::string& name : names) {
    const Tensor tensor = file_.Read(name);
    if (tensor.dtype != DType::kFloat32 || tensor.shape() != request.shape) {
      Fail(fmt::format("{} is {} {}, not float32 {}", name, tensor.dtype, tensor.shape(),
                       request.shape));
    }
    if (!first.storage) {
      first = tensor;
    } else if (std::memcmp(first.data<void>(), tensor.data<void>(), first.bytes()) != 0) {
      Fail(name + " differs from " + names.front() + ", to which the model ties it");
    }
    unused_.erase(name);
  }
  return first;
}

void CheckpointWeights::Finish() {
  if (unused_.empty()) return;
  Fail(fmt::format("the model has no use for {} of its tensors, such as {}", unused_.size(),
                   *unused_.begin()));
}

void CheckpointWeights::Fail(const std::string& reason) const {
  throw engine::InvalidModel(file_.path().string() +
                             " is not a checkpoint of this model: " + reason);
}

}  // namespace nightbench::models
