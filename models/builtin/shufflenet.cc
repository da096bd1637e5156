// ShuffleNet V2 (Ma and others, 2018), with the parameter names of torchvision.
#include "models/builtin/builtin.h"

namespace nightbench::models {
namespace {

using namespace engine;

struct Stage {
  int64_t channels;
  int units;
};

constexpr Stage kStages[] = {{116, 4}, {232, 8}, {464, 4}};

// A depthwise convolution and a pointwise one, from layer `index` of a branch on.
NodeId Separable(Net& net, const std::string& name, int index, NodeId x, int64_t filters,
                 int64_t stride) {
  const int64_t channels = net.Size(x, 1);
  x = net.ConvNorm(name, index, x,
                   {.filters = channels, .kernel = 3, .stride = stride, .groups = channels});
  return net.Relu(net.ConvNorm(name, index + 2, x, {.filters = filters, .gain = kReluGain}));
}

NodeId Unit(Net& net, const std::string& name, NodeId x, int64_t channels, int64_t stride) {
  const int64_t half = channels / 2;
  const NodeId left = stride == 1 ? net.Slice(x, 1, 0, half)
                                  : Separable(net, name + ".branch1", 0, x, half, stride);
  NodeId right = stride == 1 ? net.Slice(x, 1, half, channels) : x;
  right = net.Relu(net.ConvNorm(name + ".branch2", 0, right, {.filters = half, .gain = kReluGain}));
  x = net.Concat({left, Separable(net, name + ".branch2", 3, right, half, stride)});
  const NodeId shuffled = net.Transpose(name, net.Reshape(name, x, {0, 2, half, -1}), {0, 2, 1, 3});
  return net.Apply(kReshape, name, {shuffled, net.Map(kShape, {x})});
}

void Define(Net& net) {
  NodeId x = net.MaxPool(net.Relu(net.ConvNorm("conv1", 0, net.Input(0), {24, 3, 2})), {3, 2, 1});
  int number = 2;
  for (const Stage& stage : kStages) {
    const std::string name = "stage" + std::to_string(number++);
    for (int unit = 0; unit < stage.units; ++unit) {
      x = Unit(net, Child(name, unit), x, stage.channels, unit == 0 ? 2 : 1);
    }
  }
  x = net.Relu(net.ConvNorm("conv5", 0, x, {.filters = 1024, .gain = kReluGain}));
  net.Output(net.Linear("fc", net.GlobalPool("avgpool", x), {1000}));
}

}  // namespace

std::vector<Model> ShufflenetModels() {
  return {ImageModel("shufflenet_v2_x1_0", "torchbench", 64, 224, Define)};
}

}  // namespace nightbench::models
