// Super SloMo (Jiang and others, 2018), with the parameter names of TorchBench. As there, a call
// gives the training loss as well as the frame between two others.
#include <utility>

#include "models/builtin/builtin.h"

namespace nightbench::models {
namespace {

using namespace engine;

enum Input { kFirstFrame, kLastFrame, kTrueFrame, kFrameIndex };

class SuperSlomo {
 public:
  explicit SuperSlomo(Net& net) : net_(net) {}

  void Define() {
    const NodeId first = net_.Input(kFirstFrame);
    const NodeId last = net_.Input(kLastFrame);
    const NodeId truth = net_.Input(kTrueFrame);
    const NodeId index = net_.Reshape("time", AsFloat(net_.Input(kFrameIndex)), {0, 1, 1, 1});
    const NodeId t = Scaled(net_.Add(index, net_.Float(1)), 0.125F);
    const NodeId rest = net_.Sub(net_.Float(1), t);

    const NodeId flows = Unet("flowComp", net_.Concat({first, last}), 4);
    const NodeId forward = net_.Slice(flows, 1, 0, 2);
    const NodeId backward = net_.Slice(flows, 1, 2, 4);
    const NodeId to_first = net_.Mul(net_.Sub(net_.Mul(backward, t), net_.Mul(forward, rest)), t);
    const NodeId to_last = net_.Mul(net_.Sub(net_.Mul(forward, rest), net_.Mul(backward, t)), rest);
    const NodeId from_first = Warp(first, to_first);
    const NodeId from_last = Warp(last, to_last);

    const NodeId refined =
        Unet("ArbTimeFlowIntrp",
             net_.Concat({first, last, flows, to_last, to_first, from_last, from_first}), 5);
    const NodeId visible = net_.Map(kSigmoid, {net_.Slice(refined, 1, 4, 5)});
    const NodeId of_first = net_.Mul(visible, rest);
    const NodeId of_last = net_.Mul(net_.Sub(net_.Float(1), visible), t);
    const NodeId blended =
        net_.Add(net_.Mul(Warp(first, net_.Add(net_.Slice(refined, 1, 0, 2), to_first)), of_first),
                 net_.Mul(Warp(last, net_.Add(net_.Slice(refined, 1, 2, 4), to_last)), of_last));
    const NodeId frame = net_.Map(kDiv, {blended, net_.Add(of_first, of_last)});
    net_.Output(frame);

    const NodeId features = net_.Sub(VggFeatures(net_, "vgg16_conv_4_3", frame, 22),
                                     VggFeatures(net_, "vgg16_conv_4_3", truth, 22));
    NodeId loss = Scaled(net_.Map(kReduceMean, {net_.Mul(features, features)}, Whole()), 0.005F);
    const auto add_distance = [&](float weight, NodeId a, NodeId b) {
      const NodeId distance = net_.Map(kAbs, {net_.Sub(a, b)});
      loss = net_.Add(loss, Scaled(net_.Map(kReduceMean, {distance}, Whole()), weight));
    };
    add_distance(204, frame, truth);
    add_distance(102, from_first, truth);
    add_distance(102, from_last, truth);
    add_distance(102, Warp(first, backward), last);
    add_distance(102, Warp(last, forward), first);
    // The roughness of both flows at once is the mean of theirs, which each count once.
    for (const int axis : {2, 3}) {
      add_distance(2, net_.Slice(flows, axis, 0, -1), net_.Slice(flows, axis, 1));
    }
    net_.Output(loss, "loss");
  }

 private:
  static Attributes Whole() { return {{"keepdims", int64_t{0}}}; }
  NodeId Scaled(NodeId x, float factor) { return net_.Mul(x, net_.Float(factor)); }
  NodeId AsFloat(NodeId x) { return net_.Map(kCast, {x}, {{"to", int64_t{kToFloat}}}); }

  NodeId Unet(const std::string& name, NodeId x, int64_t outputs) {
    const auto conv = [&](const std::string& layer, int64_t filters, int64_t kernel) {
      x = net_.Conv(name + layer, x,
                    {.filters = filters, .kernel = kernel, .bias = true, .gain = 1.33F});
      x = net_.Map(kLeakyRelu, {x}, {{"alpha", 0.1F}});
    };
    conv(".conv1", 32, 7);
    conv(".conv2", 32, 7);
    std::vector<NodeId> skips;
    for (const int64_t filters : {64, 128, 256, 512, 512}) {
      skips.push_back(std::exchange(x, net_.AveragePool(x, {2, 2})));
      const std::string step = ".down" + std::to_string(skips.size());
      for (const char* layer : {".conv1", ".conv2"})
        conv(step + layer, filters, filters == 64 ? 5 : 3);
    }
    for (int number = 1; !skips.empty(); ++number, skips.pop_back()) {
      const std::string step = ".up" + std::to_string(number);
      const int64_t filters = net_.Size(skips.back(), 1);
      x = net_.Map(kResize, {x, kAbsent, kAbsent, net_.SizesOf(skips.back(), 2, 4)},
                   {{"mode", "linear"}, {"axes", Ints{2, 3}}});
      conv(step + ".conv1", filters, 3);
      x = net_.Concat({x, skips.back()});
      conv(step + ".conv2", filters, 3);
    }
    conv(".conv3", outputs, 3);
    return x;
  }

  // Reads each pixel from where the flow points.
  NodeId Warp(NodeId image, NodeId flow) {
    const auto coordinate = [&](int64_t channel, int64_t axis, const Ints& shape) {
      const NodeId size = net_.SizesOf(image, axis, axis + 1);
      const NodeId pixels =
          net_.Map(kRange, {net_.Integer(0), net_.Reshape("grid", size, {}), net_.Integer(1)});
      const NodeId at = net_.Add(net_.Slice(flow, 1, channel, channel + 1),
                                 net_.Reshape("grid", AsFloat(pixels), shape));
      return Scaled(net_.Sub(net_.Map(kDiv, {at, AsFloat(size)}), net_.Float(0.5F)), 2);
    };
    const NodeId grid = net_.Concat({coordinate(0, 3, {-1}), coordinate(1, 2, {-1, 1})});
    return net_.Apply(kGridSample, "warp", {image, net_.Transpose("grid", grid, {0, 2, 3, 1})});
  }

  Net& net_;
};

}  // namespace

std::vector<Model> SlomoModels() {
  Model model =
      ImageModel("Super_SloMo", "torchbench", 6, 352, [](Net& net) { SuperSlomo(net).Define(); });
  // The U-Nets halve the frames five times.
  model.extents = {{"height", 352, 32, 32}, {"width", 352, 32, 32}};
  const Dims frame = model.inputs.front().shape;
  model.inputs = {{"first_frame", frame},
                  {"last_frame", frame},
                  {"true_frame", frame},
                  {"frame_index", {frame[0]}, 7}};
  return {model};
}

}  // namespace nightbench::models
