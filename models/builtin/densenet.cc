// DenseNet-121 (Huang and others, 2016), with the parameter names of torchvision.
#include <fmt/format.h>

#include "models/builtin/builtin.h"

namespace nightbench::models {
namespace {

constexpr int kLayers[] = {6, 12, 24, 16};
constexpr int64_t kGrowth = 32;

// The layers `norm` and `conv` of a module, each with this suffix.
NodeId NormReluConv(Net& net, const std::string& name, const char* suffix, NodeId x,
                    int64_t filters, int64_t kernel) {
  x = net.Relu(net.BatchNorm(name + ".norm" + suffix, x));
  return net.Conv(name + ".conv" + suffix, x,
                  {.filters = filters, .kernel = kernel, .gain = kReluGain});
}

void Define(Net& net) {
  NodeId x = net.Conv("features.conv0", net.Input(0), {64, 7, 2});
  x = net.MaxPool(net.Relu(net.BatchNorm("features.norm0", x)), {3, 2, 1});
  for (int block = 1; block <= 4; ++block) {
    for (int layer = 1; layer <= kLayers[block - 1]; ++layer) {
      const std::string name = fmt::format("features.denseblock{}.denselayer{}", block, layer);
      const NodeId narrow = NormReluConv(net, name, "1", x, 4 * kGrowth, 1);
      x = net.Concat({x, NormReluConv(net, name, "2", narrow, kGrowth, 3)});
    }
    if (block == 4) break;
    x = NormReluConv(net, fmt::format("features.transition{}", block), "", x, net.Size(x, 1) / 2,
                     1);
    x = net.AveragePool(x, {2, 2});
  }
  x = net.Relu(net.BatchNorm("features.norm5", x));
  net.Output(net.Linear("classifier", net.GlobalPool("avgpool", x), {1000}));
}

}  // namespace

std::vector<Model> DensenetModels() {
  return {ImageModel("densenet121", "torchbench", 64, 224, Define)};
}

}  // namespace nightbench::models
