// SqueezeNet 1.1 (Iandola and others, 2016), with the parameter names of torchvision.
#include "models/builtin/builtin.h"

namespace nightbench::models {
namespace {

struct Fire {
  int index;
  int64_t squeezed;
  bool follows_pool = false;
};

constexpr Fire kFires[] = {{3, 16, true}, {4, 16},  {6, 32, true}, {7, 32},
                           {9, 48, true}, {10, 48}, {11, 64},      {12, 64}};

NodeId ConvRelu(Net& net, const std::string& name, NodeId x, ConvSpec spec) {
  spec.bias = true;
  spec.gain = 1.33F;
  return net.Relu(net.Conv(name, x, spec));
}

void Define(Net& net) {
  NodeId x = ConvRelu(net, "features.0", net.Input(0),
                      {.filters = 64, .kernel = 3, .stride = 2, .pad = 0});
  for (const Fire& fire : kFires) {
    const std::string name = Child("features", fire.index);
    if (fire.follows_pool) x = net.MaxPool(x, {.kernel = 3, .stride = 2, .rounds_up = true});
    x = ConvRelu(net, name + ".squeeze", x, {fire.squeezed});
    x = net.Concat({ConvRelu(net, name + ".expand1x1", x, {4 * fire.squeezed, 1}),
                    ConvRelu(net, name + ".expand3x3", x, {4 * fire.squeezed, 3})});
  }
  net.Output(net.GlobalPool("classifier.3", ConvRelu(net, "classifier.1", x, {1000})));
}

}  // namespace

std::vector<Model> SqueezenetModels() {
  return {ImageModel("squeezenet1_1", "torchbench", 16, 224, Define)};
}

}  // namespace nightbench::models
