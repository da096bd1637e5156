#pragma once

#include "models/model.h"

namespace nightbench::models {

const std::vector<Model>& BuiltinModels();

// By name or alias. Null if there is none.
const Model* FindBuiltin(const std::string& name);

// One function, and one file, for each family.
std::vector<Model> RexnetModels();
std::vector<Model> T5Models();

}  // namespace nightbench::models
