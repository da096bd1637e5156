// VGG-16 (Simonyan and Zisserman, 2014), with the parameter names of torchvision.
#include "models/builtin/builtin.h"

namespace nightbench::models {
namespace {

struct Stage {
  int64_t channels;
  int convolutions;
};

constexpr Stage kStages[] = {{64, 2}, {128, 2}, {256, 3}, {512, 3}, {512, 3}};

void Define(Net& net) {
  NodeId x = net.PoolAndFlatten(VggFeatures(net, "features", net.Input(0), 31), 7);
  for (const int layer : {0, 3}) {
    x = net.Relu(net.Linear(Child("classifier", layer), x, {.features = 4096, .gain = kReluGain}));
  }
  net.Output(net.Linear("classifier.6", x, {1000}));
}

}  // namespace

NodeId VggFeatures(Net& net, const std::string& name, NodeId x, int layers) {
  int index = 0;
  for (const Stage& stage : kStages) {
    for (int i = 0; i < stage.convolutions; ++i) {
      x = net.Conv(Child(name, index++), x,
                   {.filters = stage.channels, .kernel = 3, .bias = true, .gain = 1.33F});
      if (index++ == layers) return x;
      x = net.Relu(x);
    }
    x = net.MaxPool(x, {2, 2});
    ++index;
  }
  return x;
}

std::vector<Model> VggModels() { return {ImageModel("vgg16", "torchbench", 4, 224, Define)}; }

}  // namespace nightbench::models
