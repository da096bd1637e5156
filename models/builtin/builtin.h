#pragma once

#include "models/model.h"

namespace nightbench::models {

const std::vector<Model>& BuiltinModels();

// By name or alias. Null if there is none.
const Model* FindBuiltin(const std::string& name);

// The first `layers` of VGG-16's 31 feature layers. They must end with a convolution, or be all.
NodeId VggFeatures(Net& net, const std::string& name, NodeId x, int layers);

}  // namespace nightbench::models
