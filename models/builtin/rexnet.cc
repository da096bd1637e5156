// ReXNet (Han and others, 2020), with the parameter names of timm.
#include "models/builtin/builtin.h"

namespace nightbench::models {
namespace {

using namespace engine;

struct Block {
  int64_t channels;
  int64_t stride;
  int64_t expansion = 6;
  bool excites = true;
};

constexpr Block kBlocks[] = {
    {16, 1, 1, false}, {27, 2, 6, false}, {38, 1, 6, false}, {50, 2},  {61, 1},  {72, 2},
    {84, 1},           {95, 1},           {106, 1},          {117, 1}, {128, 1}, {140, 2},
    {151, 1},          {162, 1},          {174, 1},          {185, 1},
};

NodeId ConvNorm(Net& net, const std::string& name, NodeId x, const ConvSpec& spec) {
  return net.BatchNorm(name + ".bn", net.Conv(name + ".conv", x, spec));
}

NodeId ConvNormSwish(Net& net, const std::string& name, NodeId x, const ConvSpec& spec) {
  return net.Apply(kSwish, name + ".act", {ConvNorm(net, name, x, spec)});
}

NodeId SqueezeExcite(Net& net, const std::string& name, NodeId x) {
  const int64_t channels = net.Size(x, 1);
  NodeId gate = net.Apply(kGlobalAveragePool, name + ".pool", {x});
  gate = net.Conv(name + ".fc1", gate, {.filters = channels / 12, .bias = true});
  gate = net.Apply(kRelu, name + ".act", {net.BatchNorm(name + ".bn", gate)});
  gate = net.Conv(name + ".fc2", gate, {.filters = channels, .bias = true});
  return net.Apply(kMul, name, {x, net.Apply(kSigmoid, name + ".gate", {gate})});
}

NodeId Bottleneck(Net& net, const std::string& name, NodeId input, const Block& block) {
  const int64_t narrow = net.Size(input, 1);
  const int64_t wide = narrow * block.expansion;
  const bool has_shortcut = block.stride == 1 && narrow <= block.channels;
  NodeId x = block.expansion > 1 ? ConvNormSwish(net, name + ".conv_exp", input, {wide}) : input;
  x = ConvNorm(
      net, name + ".conv_dw", x,
      {.filters = wide, .kernel = 3, .stride = block.stride, .groups = wide, .gain = 1.6F});
  if (block.excites) x = SqueezeExcite(net, name + ".se", x);
  x = net.Relu6(name + ".act_dw", x);
  const float gain = (block.excites ? 2.6F : 1.4F) * (has_shortcut ? 0.45F : 1);
  x = ConvNorm(net, name + ".conv_pwl", x, {.filters = block.channels, .gain = gain});
  if (!has_shortcut) return x;
  const NodeId sum = net.Apply(kAdd, name, {net.Slice(x, 1, 0, narrow), input});
  return net.Apply(kConcat, name, {sum, net.Slice(x, 1, narrow, block.channels)},
                   {{"axis", int64_t{1}}});
}

void Define(Net& net) {
  NodeId x = ConvNormSwish(net, "stem", net.Input(0), {.filters = 32, .kernel = 3, .stride = 2});
  int index = 0;
  for (const Block& block : kBlocks) {
    x = Bottleneck(net, "features." + std::to_string(index++), x, block);
  }
  x = ConvNormSwish(net, "features." + std::to_string(index), x, {1280});
  net.Output(net.Linear("head.fc", net.GlobalPool("head.pool", x), {1000}));
}

}  // namespace

std::vector<Model> RexnetModels() {
  return {ImageModel("rexnet_100", "timm_models", 128, 224, Define)};
}

}  // namespace nightbench::models
