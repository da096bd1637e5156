// ResNeSt-14d (Zhang and others, 2020), with the parameter names of timm.
#include <fmt/format.h>

#include "models/builtin/builtin.h"

namespace nightbench::models {
namespace {

using namespace engine;

// Two branches, weighted for each channel by a softmax over the two.
NodeId SplitAttention(Net& net, const std::string& name, NodeId x) {
  const int64_t width = net.Size(x, 1);
  const auto sum_of_branches = [&](const auto& term) {
    return net.Add(term(0, width), term(width, 2 * width));
  };
  x = net.Conv(name + ".conv", x, {.filters = 2 * width, .kernel = 3, .groups = 2, .gain = 1.6F});
  x = net.Relu(net.BatchNorm(name + ".bn0", x));
  const NodeId means = net.Map(kGlobalAveragePool, {x});
  NodeId gate =
      sum_of_branches([&](int64_t begin, int64_t end) { return net.Slice(means, 1, begin, end); });
  gate = net.Conv(name + ".fc1", gate, {.filters = std::max<int64_t>(width / 2, 32), .bias = true});
  gate = net.Relu(net.BatchNorm(name + ".bn1", gate));
  gate = net.Conv(name + ".fc2", gate, {.filters = 2 * width, .bias = true});
  gate = net.Map(kSoftmax, {net.Reshape(name, gate, {0, 2, width})}, {{"axis", int64_t{1}}});
  gate = net.Reshape(name, gate, {0, 2 * width, 1, 1});
  return sum_of_branches([&](int64_t begin, int64_t end) {
    return net.Mul(net.Slice(x, 1, begin, end), net.Slice(gate, 1, begin, end));
  });
}

NodeId Bottleneck(Net& net, const std::string& name, NodeId input, int64_t width, bool halves) {
  NodeId x = net.Conv(name + ".conv1", input, {.filters = width, .gain = kReluGain});
  x = SplitAttention(net, name + ".conv2", net.Relu(net.BatchNorm(name + ".bn1", x)));
  if (halves) {
    x = net.AveragePool(x, {3, 2, 1});
    input = net.AveragePool(input, {.kernel = 2, .stride = 2, .rounds_up = true});
  }
  x = net.BatchNorm(name + ".bn3", net.Conv(name + ".conv3", x, {4 * width}));
  return net.Relu(net.Add(x, net.ConvNorm(name + ".downsample", 1, input, {4 * width})));
}

void Define(Net& net) {
  NodeId x = net.Relu(net.ConvNorm("conv1", 0, net.Input(0), {32, 3, 2}));
  x = net.Relu(net.ConvNorm("conv1", 3, x, {.filters = 32, .kernel = 3, .gain = kReluGain}));
  x = net.BatchNorm("bn1", net.Conv("conv1.6", x, {.filters = 64, .kernel = 3, .gain = kReluGain}));
  x = net.MaxPool(net.Relu(x), {3, 2, 1});
  for (int stage = 0; stage < 4; ++stage) {
    x = Bottleneck(net, fmt::format("layer{}.0", stage + 1), x, 64 << stage, stage > 0);
  }
  net.Output(net.Linear("fc", net.GlobalPool("global_pool", x), {1000}));
}

}  // namespace

std::vector<Model> ResnestModels() {
  return {ImageModel("timm_resnest", "torchbench", 32, 224, Define)};
}

}  // namespace nightbench::models
