// MnasNet-B1 (Tan and others, 2018), with the parameter names of torchvision.
#include "models/builtin/builtin.h"

namespace nightbench::models {
namespace {

struct Stack {
  int64_t channels;
  int64_t kernel;
  int64_t stride;
  int64_t expansion;
  int blocks;
};

constexpr Stack kStacks[] = {{24, 3, 2, 3, 3}, {40, 5, 2, 3, 3},  {80, 5, 2, 6, 3},
                             {96, 3, 1, 6, 2}, {192, 5, 2, 6, 4}, {320, 3, 1, 6, 1}};

NodeId Separable(Net& net, const std::string& name, NodeId x, const ConvSpec& first,
                 ConvSpec depthwise, const ConvSpec& projection) {
  depthwise.groups = depthwise.filters;
  depthwise.gain = kReluGain;
  x = net.Relu(net.ConvNorm(name, 0, x, first));
  x = net.Relu(net.ConvNorm(name, 3, x, depthwise));
  return net.ConvNorm(name, 6, x, projection);
}

void Define(Net& net) {
  NodeId x = Separable(net, "layers", net.Input(0), {32, 3, 2}, {32, 3},
                       {.filters = 16, .gain = kReluGain});
  int index = 8;
  for (const Stack& stack : kStacks) {
    for (int block = 0; block < stack.blocks; ++block) {
      const int64_t wide = net.Size(x, 1) * stack.expansion;
      const NodeId y = Separable(net, Child(Child("layers", index), block) + ".layers", x, {wide},
                                 {wide, stack.kernel, block == 0 ? stack.stride : 1},
                                 {.filters = stack.channels, .gain = block == 0 ? 1.3F : 0.6F});
      x = block == 0 ? y : net.Add(y, x);
    }
    ++index;
  }
  x = net.Relu(net.ConvNorm("layers", index, x, {1280}));
  net.Output(net.Linear("classifier.1", net.GlobalPool("avgpool", x), {1000}));
}

}  // namespace

std::vector<Model> MnasnetModels() {
  return {ImageModel("mnasnet1_0", "torchbench", 32, 224, Define)};
}

}  // namespace nightbench::models
