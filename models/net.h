#pragma once

#include "engine/graph/graph.h"
#include "engine/ops/ops.h"
#include "models/weights.h"

namespace nightbench::models {

using engine::NodeId;

// `gain` is the factor by which seeded weights scale a signal's deviation. Models choose it to
// keep activations near 1 through all their layers.
struct ConvSpec {
  int64_t filters;
  int64_t kernel = 1;  // Padded by half.
  int64_t stride = 1;
  int64_t groups = 1;
  bool bias = false;
  float gain = 1;
};

struct LinearSpec {
  int64_t features;
  bool bias = true;
  float gain = 1;
};

// Builds a graph from layers that are named, and store their weights, as PyTorch's do.
class Net {
 public:
  Net(engine::Graph& graph, Weights& weights) : graph_(graph), weights_(weights) {}

  int64_t parameters() const { return parameters_; }
  NodeId Input(size_t index) const { return graph_.inputs().at(index); }
  void Output(NodeId value) { graph_.AddOutput("output", value); }
  // The size of an axis that is not symbolic.
  int64_t Size(NodeId value, int64_t axis) const;

  NodeId Apply(const engine::Op& op, const std::string& name, std::vector<NodeId> inputs,
               engine::Attributes attributes = {});
  NodeId Constant(engine::Tensor value);
  NodeId Float(float value);
  NodeId Integer(int64_t value);
  NodeId Integers(const engine::Ints& values);
  NodeId Parameter(const WeightRequest& request);
  // Stored with the weights, but not trained, and so not counted.
  NodeId Buffer(const WeightRequest& request);
  void Ignore(const std::string& name) { weights_.Ignore(name); }

  NodeId Conv(const std::string& name, NodeId x, const ConvSpec& spec);
  NodeId BatchNorm(const std::string& name, NodeId x, float epsilon = 1e-5F);
  NodeId Linear(const std::string& name, NodeId x, const LinearSpec& spec);
  // x times the transpose of `weights`.
  NodeId Project(const std::string& name, NodeId x, NodeId weights);
  NodeId Relu6(const std::string& name, NodeId x);
  // From an image to [batch, channels].
  NodeId GlobalPool(const std::string& name, NodeId x);
  NodeId Reshape(const std::string& name, NodeId x, const engine::Ints& shape);
  NodeId Transpose(const std::string& name, NodeId x, const engine::Ints& permutation);
  NodeId Channels(const std::string& name, NodeId x, int64_t begin, int64_t end);

 private:
  NodeId Bias(const std::string& layer, int64_t size);

  engine::Graph& graph_;
  Weights& weights_;
  int64_t parameters_ = 0;
};

}  // namespace nightbench::models
