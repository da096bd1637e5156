#pragma once

#include "models/model.h"

namespace nightbench::models {

const std::vector<Model>& BuiltinModels();

// By name or alias. Null if there is none.
const Model* FindBuiltin(const std::string& name);

// One function, and one file, for each family.
std::vector<Model> AlexnetModels();
std::vector<Model> DensenetModels();
std::vector<Model> MnasnetModels();
std::vector<Model> MobilenetModels();
std::vector<Model> ResnestModels();
std::vector<Model> ResnetModels();
std::vector<Model> RexnetModels();
std::vector<Model> ShufflenetModels();
std::vector<Model> SqueezenetModels();
std::vector<Model> T5Models();
std::vector<Model> VggModels();

}  // namespace nightbench::models
