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

struct Block {
  int64_t kernel;
  int64_t wide;
  int64_t channels;
  int64_t stride;
  bool excites;
  const Op* activation = &kHardSwish;
};

constexpr Block kV3Blocks[] = {
    {3, 16, 16, 1, false, &kRelu}, {3, 64, 24, 2, false, &kRelu}, {3, 72, 24, 1, false, &kRelu},
    {5, 72, 40, 2, true, &kRelu},  {5, 120, 40, 1, true, &kRelu}, {5, 120, 40, 1, true, &kRelu},
    {3, 240, 80, 2, false},        {3, 200, 80, 1, false},        {3, 184, 80, 1, false},
    {3, 184, 80, 1, false},        {3, 480, 112, 1, true},        {3, 672, 112, 1, true},
    {5, 672, 160, 2, true},        {5, 960, 160, 1, true},        {5, 960, 160, 1, true},
};

NodeId SqueezeExcite(Net& net, const std::string& name, NodeId x) {
  const int64_t channels = net.Size(x, 1);
  NodeId gate = net.Map(kGlobalAveragePool, {x});
  gate =
      net.Conv(name + ".fc1", gate, {.filters = kernels::RoundUp(channels / 4, 8), .bias = true});
  gate = net.Conv(name + ".fc2", net.Relu(gate), {.filters = channels, .bias = true});
  return net.Mul(x, net.Map(kHardSigmoid, {gate}, {{"alpha", 1.0F / 6}}));
}

void DefineV3(Net& net) {
  const auto layer = [&](const std::string& name, NodeId x, const ConvSpec& spec) {
    return net.ConvNorm(name, 0, x, spec, 1e-3F);
  };
  NodeId x = net.Map(kHardSwish, {layer("features.0", net.Input(0), {16, 3, 2})});
  int index = 1;
  for (const Block& block : kV3Blocks) {
    const std::string name = Child("features", index++) + ".block";
    const bool has_shortcut = block.stride == 1 && block.channels == net.Size(x, 1);
    int part = 0;
    NodeId y = x;
    if (block.wide != net.Size(x, 1)) {
      y = net.Map(*block.activation, {layer(Child(name, part++), y, {block.wide})});
    }
    y = layer(Child(name, part++), y,
              {.filters = block.wide,
               .kernel = block.kernel,
               .stride = block.stride,
               .groups = block.wide,
               .gain = 1.6F});
    y = net.Map(*block.activation, {y});
    if (block.excites) y = SqueezeExcite(net, Child(name, part++), y);
    const float gain = (block.excites ? 2.2F : 1.3F) * (has_shortcut ? 0.45F : 1);
    y = layer(Child(name, part), y, {.filters = block.channels, .gain = gain});
    x = has_shortcut ? net.Add(y, x) : y;
  }
  x = net.GlobalPool("avgpool", net.Map(kHardSwish, {layer(Child("features", index), x, {960})}));
  x = net.Map(kHardSwish, {net.Linear("classifier.0", x, {.features = 1280, .gain = 2})});
  net.Output(net.Linear("classifier.3", x, {1000}));
}

}  // namespace

std::vector<Model> MobilenetModels() {
  return {ImageModel("mobilenet_v2", "torchbench", 16, 224, DefineV2),
          ImageModel("mobilenet_v3_large", "torchbench", 32, 224, DefineV3)};
}

}  // namespace nightbench::models
