#include "models/builtin/builtin.h"

#include <algorithm>

namespace nightbench::models {

// Each names the function that lists one family, in a file of this folder.
#define NIGHTBENCH_FAMILIES(X) \
  X(RexnetModels)              \
  X(PnasnetModels)             \
  X(T5Models)                  \
  X(ReformerModels)            \
  X(AlexnetModels)             \
  X(DensenetModels)            \
  X(MnasnetModels)             \
  X(MobilenetModels)           \
  X(ResnestModels)             \
  X(ResnetModels)              \
  X(ShufflenetModels)          \
  X(SlomoModels)               \
  X(SqueezenetModels)          \
  X(StarganModels)             \
  X(VggModels)

#define NIGHTBENCH_DECLARE(List) std::vector<Model> List();
#define NIGHTBENCH_APPEND(List) std::ranges::move(List(), std::back_inserter(all));

NIGHTBENCH_FAMILIES(NIGHTBENCH_DECLARE)

const std::vector<Model>& BuiltinModels() {
  static const std::vector<Model> models = [] {
    std::vector<Model> all;
    NIGHTBENCH_FAMILIES(NIGHTBENCH_APPEND)
    return all;
  }();
  return models;
}

const Model* FindBuiltin(const std::string& name) {
  for (const Model& model : BuiltinModels()) {
    if (model.name == name || std::ranges::count(model.aliases, name) > 0) return &model;
  }
  return nullptr;
}

}  // namespace nightbench::models
