// The generator of StarGAN (Choi and others, 2017), with the parameter names of TorchBench. Its
// instance norms keep running statistics, so at inference they are batch norms.
#include "models/builtin/builtin.h"

namespace nightbench::models {
namespace {

using namespace engine;

constexpr int64_t kDomains = 5;

void Define(Net& net) {
  NodeId x = net.Input(0);
  const NodeId labels = net.Reshape("labels", net.Input(1), {0, 0, 1, 1});
  x = net.Concat({x, net.Map(kExpand, {labels, net.SizesOf(x, 2, 4)})});
  x = net.Relu(net.ConvNorm("main", 0, x, {64, 7}));
  for (const int index : {3, 6}) {
    x = net.Relu(net.ConvNorm(
        "main", index, x,
        {.filters = 2 * net.Size(x, 1), .kernel = 4, .stride = 2, .pad = 1, .gain = kReluGain}));
  }
  for (int index = 9; index < 15; ++index) {
    const std::string block = Child("main", index) + ".main";
    const NodeId y = net.Relu(net.ConvNorm(block, 0, x, {256, 3}));
    x = net.Add(x, net.ConvNorm(block, 3, y, {.filters = 256, .kernel = 3, .gain = 0.6F}));
  }
  for (const int index : {15, 18}) {
    x = net.ConvTranspose(Child("main", index), x, net.Size(x, 1) / 2, 1.2F);
    x = net.Relu(net.BatchNorm(Child("main", index + 1), x));
  }
  net.Output(net.Map(kTanh, {net.Conv("main.21", x, {3, 7})}));
}

}  // namespace

std::vector<Model> StarganModels() {
  Model model = ImageModel("pytorch_stargan", "torchbench", 16, 128, Define);
  model.extents = {{"height", 128, 23}, {"width", 128, 28}};
  model.inputs.push_back({"labels", {engine::Dim::Symbol(kBatch), kDomains}});
  return {model};
}

}  // namespace nightbench::models
