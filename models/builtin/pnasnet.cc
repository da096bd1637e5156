// PNASNet-5 (Liu and others, 2017), with the parameter names of timm.
#include <utility>

#include "models/builtin/builtin.h"

namespace nightbench::models {
namespace {

using namespace engine;

struct Cell {
  const char* name;
  int64_t width;
  int64_t stride = 1;
};

constexpr Cell kCells[] = {
    {"cell_stem_0", 54, 2}, {"cell_stem_1", 108, 2}, {"cell_0", 216},    {"cell_1", 216},
    {"cell_2", 216},        {"cell_3", 216},         {"cell_4", 432, 2}, {"cell_5", 432},
    {"cell_6", 432},        {"cell_7", 432},         {"cell_8", 864, 2}, {"cell_9", 864},
    {"cell_10", 864},       {"cell_11", 864},
};

constexpr float kEpsilon = 1e-3F;

NodeId ConvNorm(Net& net, const std::string& name, NodeId x, const ConvSpec& spec) {
  return net.BatchNorm(name + ".bn", net.Conv(name + ".conv", x, spec), kEpsilon);
}

// Halves an image by sampling it on two grids, one pixel apart.
NodeId FactorizedReduction(Net& net, const std::string& name, NodeId x, int64_t width) {
  const ConvSpec half{.filters = width / 2, .stride = 2, .gain = 0.8F};
  const NodeId shifted = net.Map(kPad, {x, net.Integers({0, 0, -1, -1, 0, 0, 1, 1})});
  x = net.Concat(
      {net.Conv(name + ".path_1.conv", x, half), net.Conv(name + ".path_2.conv", shifted, half)});
  return net.BatchNorm(name + ".final_path_bn", x, kEpsilon);
}

NodeId Separables(Net& net, const std::string& name, NodeId x, int64_t kernel, Cell cell) {
  for (const char* number : {"1", "2"}) {
    const std::string layer = name + ".separable_" + number;
    const int64_t channels = net.Size(x, 1);
    x = net.Conv(layer + ".depthwise_conv2d", net.Relu(x),
                 {.filters = channels,
                  .kernel = kernel,
                  .stride = std::exchange(cell.stride, 1),
                  .pad = kPadSame,
                  .groups = channels});
    x = net.Conv(layer + ".pointwise_conv2d", x, {.filters = cell.width, .gain = kReluGain});
    x = net.BatchNorm(name + ".bn_sep_" + number, x, kEpsilon);
  }
  return x;
}

// `left` comes from the cell before last, and is projected already unless this is the first.
NodeId Combine(Net& net, const Cell& cell, NodeId left, NodeId right) {
  const std::string name = std::string(cell.name) + ".comb_iter_";
  const auto separables = [&](const char* branch, NodeId x, int64_t kernel) {
    return Separables(net, name + branch, x, kernel, cell);
  };
  const auto pooled = [&](NodeId x) { return net.MaxPool(x, {3, cell.stride, kPadSame}); };
  NodeId pooled_left = pooled(left);
  if (net.Size(left, 1) != cell.width) {
    pooled_left = ConvNorm(net, name + "0_right", pooled_left, {cell.width});
  }
  const NodeId pooled_right = pooled(right);
  const NodeId third = net.Add(separables("2_left", right, 5), separables("2_right", right, 3));
  const NodeId shortcut =
      cell.stride == 1 ? right
                       : ConvNorm(net, name + "4_right", net.Relu(right), {cell.width, 1, 2});
  return net.Concat({
      net.Add(separables("0_left", left, 5), pooled_left),
      net.Add(separables("1_left", right, 7), pooled_right),
      third,
      net.Add(Separables(net, name + "3_left", third, 3, {cell.name, cell.width}), pooled_right),
      net.Add(separables("4_left", left, 3), shortcut),
  });
}

void Define(Net& net) {
  const NodeId stem =
      ConvNorm(net, "conv_0", net.Input(0), {.filters = 96, .kernel = 3, .stride = 2, .pad = 0});
  NodeId older = kAbsent;
  NodeId newer = net.Relu(stem);
  bool was_halved = false;
  for (const Cell& cell : kCells) {
    const std::string name = cell.name;
    const ConvSpec projection{.filters = cell.width, .gain = 0.8F};
    const NodeId left = older == kAbsent ? stem
                        : was_halved
                            ? FactorizedReduction(net, name + ".conv_prev_1x1", older, cell.width)
                            : ConvNorm(net, name + ".conv_prev_1x1", older, projection);
    const NodeId right = ConvNorm(net, name + ".conv_1x1", newer, projection);
    // Every reader of a cell starts with a ReLU.
    older = std::exchange(newer, net.Relu(Combine(net, cell, left, right)));
    was_halved = cell.stride == 2;
  }
  net.Output(net.Linear("last_linear", net.GlobalPool("global_pool", newer), {1000}));
}

}  // namespace

std::vector<Model> PnasnetModels() {
  return {ImageModel("pnasnet5large", "timm_models", 16, 331, Define)};
}

}  // namespace nightbench::models
