// ResNet (He and others, 2015) and ResNeXt (Xie and others, 2016), with the parameter names of
// torchvision, which timm shares.
#include <fmt/format.h>

#include <array>

#include "models/builtin/builtin.h"

namespace nightbench::models {
namespace {

struct Config {
  std::array<int, 4> blocks;
  // Inside the bottlenecks of the first stage. Without any, the blocks are basic ones.
  int64_t bottleneck = 0;
  int64_t groups = 1;
  int64_t classes = 1000;
  // Private training cannot mix samples, so Opacus swaps every batch norm for a group norm.
  bool group_norm = false;
};

class Resnet {
 public:
  Resnet(Net& net, const Config& config) : net_(net), config_(config) {}

  void Define() {
    NodeId x = Layer("", 1, net_.Input(0), {.filters = 64, .kernel = 7, .stride = 2});
    x = net_.MaxPool(net_.Relu(x), {3, 2, 1});
    for (int stage = 0; stage < 4; ++stage) {
      for (int block = 0; block < config_.blocks[stage]; ++block) {
        x = Block(fmt::format("layer{}.{}.", stage + 1, block), x, 1 << stage,
                  stage > 0 && block == 0 ? 2 : 1);
      }
    }
    net_.Output(net_.Linear("fc", net_.GlobalPool("avgpool", x), {config_.classes}));
  }

 private:
  NodeId Block(const std::string& name, NodeId input, int64_t widening, int64_t stride) {
    const int64_t inner = config_.bottleneck * widening;
    const int64_t channels = (inner > 0 ? 256 : 64) * widening;
    NodeId x = input;
    if (inner > 0) {
      x = net_.Relu(Layer(name, 1, x, {.filters = inner, .gain = kReluGain}));
      x = net_.Relu(Layer(name, 2, x,
                          {.filters = inner,
                           .kernel = 3,
                           .stride = stride,
                           .groups = config_.groups,
                           .gain = kReluGain}));
      x = Layer(name, 3, x, {.filters = channels, .gain = 0.4F});
    } else {
      x = net_.Relu(Layer(name, 1, x,
                          {.filters = channels, .kernel = 3, .stride = stride, .gain = kReluGain}));
      x = Layer(name, 2, x, {.filters = channels, .kernel = 3, .gain = 0.6F});
    }
    if (net_.Size(input, 1) != channels) {
      input = net_.Conv(name + "downsample.0", input,
                        {.filters = channels, .stride = stride, .gain = 1.1F});
      input = Norm(name + "downsample.1", input);
    }
    return net_.Relu(net_.Add(x, input));
  }

  NodeId Layer(const std::string& block, int number, NodeId x, const ConvSpec& spec) {
    return Norm(fmt::format("{}bn{}", block, number),
                net_.Conv(fmt::format("{}conv{}", block, number), x, spec));
  }

  NodeId Norm(const std::string& name, NodeId x) {
    return config_.group_norm ? net_.GroupNorm(name, x, 32) : net_.BatchNorm(name, x);
  }

  Net& net_;
  Config config_;
};

Model ResnetModel(std::string name, int64_t batch, int64_t side, const Config& config) {
  return ImageModel(std::move(name), "torchbench", batch, side,
                    [config](Net& net) { Resnet(net, config).Define(); });
}

}  // namespace

std::vector<Model> ResnetModels() {
  return {ResnetModel("resnet18", 8, 224, {.blocks = {2, 2, 2, 2}}),
          ResnetModel("resnet50", 32, 224, {.blocks = {3, 4, 6, 3}, .bottleneck = 64}),
          ResnetModel("resnext50_32x4d", 8, 224,
                      {.blocks = {3, 4, 6, 3}, .bottleneck = 128, .groups = 32}),
          ResnetModel("opacus_cifar10", 64, 32,
                      {.blocks = {2, 2, 2, 2}, .classes = 10, .group_norm = true})};
}

}  // namespace nightbench::models
