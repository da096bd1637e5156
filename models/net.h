#pragma once

#include "engine/graph/graph.h"
#include "engine/ops/ops.h"
#include "models/weights.h"

namespace nightbench::models {

using engine::NodeId;

// Makes up for the half of a signal's power that a ReLU removes.
inline constexpr float kReluGain = 1.41F;

inline constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();

// Values of `pad`, beside a number of pixels on each side.
inline constexpr int64_t kPadHalf = -1;  // Half of the kernel.
inline constexpr int64_t kPadSame = -2;  // As TensorFlow does: any odd pixel goes at the end.

// `gain` is the factor by which seeded weights scale a signal's deviation. Models choose it to
// keep activations near 1 through all their layers.
struct ConvSpec {
  int64_t filters;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t pad = kPadHalf;
  int64_t groups = 1;
  bool bias = false;
  float gain = 1;
};

struct PoolSpec {
  int64_t kernel;
  int64_t stride;
  int64_t pad = 0;
  bool rounds_up = false;
};

struct LinearSpec {
  int64_t features;
  bool bias = true;
  float gain = 1;
};

// The name of one layer of a Sequential.
std::string Child(const std::string& sequence, int64_t index);

// Builds a graph from layers that are named, and store their weights, as PyTorch's do.
class Net {
 public:
  Net(engine::Graph& graph, Weights& weights) : graph_(graph), weights_(weights) {}

  int64_t parameters() const { return parameters_; }
  NodeId Input(size_t index) const { return graph_.inputs().at(index); }
  void Output(NodeId value, const char* name = "output") { graph_.AddOutput(name, value); }
  // The size of an axis that is not symbolic.
  int64_t Size(NodeId value, int64_t axis) const;

  NodeId Apply(const engine::Op& op, const std::string& name, std::vector<NodeId> inputs,
               engine::Attributes attributes = {});
  NodeId Constant(engine::Tensor value);
  NodeId Float(float value);
  NodeId Integer(int64_t value);
  NodeId Integers(const engine::Ints& values);
  // A layer that is applied again gets the same tensor.
  NodeId Parameter(const WeightRequest& request);
  // Stored with the weights, but not trained, and so not counted.
  NodeId Buffer(const WeightRequest& request);
  void Ignore(const std::string& name) { weights_.Ignore(name); }

  NodeId Conv(const std::string& name, NodeId x, const ConvSpec& spec);
  // Doubles the height and the width with a kernel of 4.
  NodeId ConvTranspose(const std::string& name, NodeId x, int64_t filters, float gain);
  NodeId GroupNorm(const std::string& name, NodeId x, int64_t groups);
  NodeId LayerNorm(const std::string& name, NodeId x, float epsilon);
  NodeId BatchNorm(const std::string& name, NodeId x, float epsilon = 1e-5F);
  // Layers `index` and `index + 1` of a Sequential.
  NodeId ConvNorm(const std::string& sequence, int index, NodeId x, const ConvSpec& spec,
                  float epsilon = 1e-5F);
  NodeId Linear(const std::string& name, NodeId x, const LinearSpec& spec);
  // x times the transpose of `weights`.
  NodeId Project(const std::string& name, NodeId x, NodeId weights);

  // Layers without weights take the name of their newest input.
  NodeId Relu(NodeId x) { return Map(engine::kRelu, {x}); }
  NodeId Add(NodeId a, NodeId b) { return Map(engine::kAdd, {a, b}); }
  NodeId Sub(NodeId a, NodeId b) { return Map(engine::kSub, {a, b}); }
  NodeId Mul(NodeId a, NodeId b) { return Map(engine::kMul, {a, b}); }
  NodeId Slice(NodeId x, int64_t axis, int64_t begin, int64_t end = kToTheEnd);
  // The sizes of some axes, as a vector.
  NodeId SizesOf(NodeId x, int64_t begin, int64_t end);
  NodeId Concat(std::vector<NodeId> parts, int64_t axis = 1);
  NodeId MaxPool(NodeId x, const PoolSpec& spec);
  // Padding counts towards the mean.
  NodeId AveragePool(NodeId x, const PoolSpec& spec);
  // Pools to a square of this side, whatever the image's size, and flattens it.
  NodeId PoolAndFlatten(NodeId x, int64_t side);
  NodeId Map(const engine::Op& op, std::vector<NodeId> inputs, engine::Attributes attributes = {});

  NodeId Relu6(const std::string& name, NodeId x);
  // From an image to [batch, channels].
  NodeId GlobalPool(const std::string& name, NodeId x);
  NodeId Reshape(const std::string& name, NodeId x, const engine::Ints& shape);
  NodeId Transpose(const std::string& name, NodeId x, const engine::Ints& permutation);

 private:
  NodeId Scale(const std::string& layer, int64_t size);
  NodeId Bias(const std::string& layer, int64_t size);

  engine::Graph& graph_;
  Weights& weights_;
  std::map<std::string, NodeId> tensors_;
  int64_t parameters_ = 0;
};

}  // namespace nightbench::models
