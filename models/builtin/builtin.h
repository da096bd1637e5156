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
std::vector<Model> PnasnetModels();
std::vector<Model> ReformerModels();
std::vector<Model> ResnestModels();
std::vector<Model> ResnetModels();
std::vector<Model> RexnetModels();
std::vector<Model> ShufflenetModels();
std::vector<Model> SlomoModels();
std::vector<Model> SqueezenetModels();
std::vector<Model> StarganModels();
std::vector<Model> T5Models();
std::vector<Model> VggModels();

// The first `layers` of VGG-16's 31 feature layers. They must end with a convolution, or be all.
NodeId VggFeatures(Net& net, const std::string& name, NodeId x, int layers);

}  // namespace nightbench::models
