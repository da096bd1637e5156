// MobileNetV2 (Sandler and others, 2018) and V3 (Howard and others, 2019), with the parameter
// names of torchvision.
#include "models/builtin/builtin.h"

namespace nightbench::models {
namespace {

using namespace engine;

struct Stack {
  int64_t expansion;
  int64_t channels;
  int blocks;
  int64_t stride;
};

constexpr Stack kV2Stacks[] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                               {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};

void DefineV2(Net& net) {
  const auto layer = [&](const std::string& name, NodeId x, const ConvSpec& spec) {
    return net.Relu6(name, net.ConvNorm(name, 0, x, spec));
  };
  NodeId x = layer("features.0", net.Input(0), {32, 3, 2});
  int index = 1;
  for (const Stack& stack : kV2Stacks) {
    for (int block = 0; block < stack.blocks; ++block) {
      const std::string name = Child("features", index++) + ".conv";
      const int64_t wide = net.Size(x, 1) * stack.expansion;
      int part = 0;
      NodeId y = stack.expansion > 1 ? layer(Child(name, part++), x, {wide}) : x;
      y = layer(Child(name, part++), y,
                {.filters = wide,
                 .kernel = 3,
                 .stride = block == 0 ? stack.stride : 1,
                 .groups = wide,
                 .gain = kReluGain});
      y = net.ConvNorm(name, part, y,
                       {.filters = stack.channels, .gain = block == 0 ? 1.3F : 0.6F});
      x = block == 0 ? y : net.Add(y, x);
    }
  }
  x = layer(Child("features", index), x, {1280});
  net.Output(net.Linear("classifier.1", net.GlobalPool("avgpool", x), {1000}));
}

}  // namespace

std::vector<Model> MobilenetModels() {
  return {ImageModel("mobilenet_v2", "torchbench", 16, 224, DefineV2)};
}

}  // namespace nightbench::models
