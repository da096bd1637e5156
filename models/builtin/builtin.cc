#include "models/builtin/builtin.h"

#include <algorithm>

namespace nightbench::models {

const std::vector<Model>& BuiltinModels() {
  static const std::vector<Model> models = [] {
    std::vector<Model> all;
    for (const auto family :
         {RexnetModels, PnasnetModels, T5Models, ReformerModels, AlexnetModels, DensenetModels,
          MnasnetModels, MobilenetModels, ResnestModels, ResnetModels, ShufflenetModels,
          SlomoModels, SqueezenetModels, StarganModels, VggModels}) {
      std::ranges::move(family(), std::back_inserter(all));
    }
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
