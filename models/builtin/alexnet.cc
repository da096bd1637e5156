// AlexNet (Krizhevsky, 2014), with the parameter names of torchvision.
#include "models/builtin/builtin.h"

namespace nightbench::models {
namespace {

void Define(Net& net) {
  NodeId x = net.Input(0);
  const auto conv = [&](int index, ConvSpec spec) {
    spec.bias = true;
    spec.gain = 1.2F;
    x = net.Relu(net.Conv(Child("features", index), x, spec));
  };
  const auto pool = [&] { x = net.MaxPool(x, {3, 2}); };
  conv(0, {.filters = 64, .kernel = 11, .stride = 4, .pad = 2});
  pool();
  conv(3, {192, 5});
  pool();
  conv(6, {384, 3});
  conv(8, {256, 3});
  conv(10, {256, 3});
  pool();
  x = net.PoolAndFlatten(x, 6);
  for (const int index : {1, 4}) {
    x = net.Relu(net.Linear(Child("classifier", index), x, {.features = 4096, .gain = kReluGain}));
  }
  net.Output(net.Linear("classifier.6", x, {1000}));
}

}  // namespace

std::vector<Model> AlexnetModels() {
  return {ImageModel("alexnet", "torchbench", 128, 224, Define)};
}

}  // namespace nightbench::models
