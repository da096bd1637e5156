#pragma once

#include <random>

#include "engine/graph/seeded.h"
#include "engine/program/program.h"

namespace nightbench::engine {

// A graph under construction, with seeded inputs and weights.
class Sketch {
 public:
  explicit Sketch(uint64_t seed) : random_(seed), seed_(seed) {}

  // From `low` to `high`, inclusive.
  int64_t Pick(int64_t low, int64_t high);
  bool Flip() { return Pick(0, 1) == 1; }

  // Its leading axis is the symbol `batch`, so all inputs must agree on it.
  NodeId Input(const Shape& shape, Distribution distribution = {});
  NodeId Input(Tensor value);
  NodeId Weights(const Shape& shape, Distribution distribution = {});
  NodeId Constant(Tensor value) { return graph_.AddConstant("constant", std::move(value)); }
  NodeId Float(float value) { return Constant(Tensor::Of<float>({}, {value})); }
  NodeId Integer(int64_t value) { return Constant(Tensor::Of<int64_t>({}, {value})); }
  NodeId Integers(const Ints& values) { return Constant(Tensor::Of({std::ssize(values)}, values)); }
  NodeId Apply(const Op& op, std::vector<NodeId> inputs, Attributes attributes = {});
  // With seeded weights that keep the scale, and a bias.
  NodeId Conv(NodeId x, int64_t filters, const Ints& kernel = {1, 1}, Attributes attributes = {});
  NodeId BatchNorm(NodeId x);
  NodeId Channels(NodeId x, int64_t begin, int64_t end);
  // key position - query position, as [queries, keys].
  NodeId Offsets(int64_t queries, int64_t keys);
  void Output(NodeId value);

  // At the sizes of the inputs.
  Shape ShapeOf(NodeId value) const;
  const Graph& graph() const { return graph_; }
  const NamedTensors& inputs() const { return inputs_; }
  Sizes sizes() const { return graph_.SizesOf(inputs_); }

  // Of a compile of `graph` (this one, or what a pass made of it) against this one in fp64.
  double ErrorOf(const Graph& graph, const CompileOptions& options) const;

 private:
  std::string NextName(std::string_view kind) const;

  std::mt19937_64 random_;
  uint64_t seed_;
  Graph graph_;
  NamedTensors inputs_;
};

}  // namespace nightbench::engine
