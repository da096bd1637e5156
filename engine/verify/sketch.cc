#include "engine/verify/sketch.h"

#include <fmt/format.h>

#include <cmath>

#include "engine/ops/ops.h"
#include "engine/verify/error.h"

namespace nightbench::engine {

int64_t Sketch::Pick(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random_() % (high - low + 1));
}

std::string Sketch::NextName(std::string_view kind) const {
  return fmt::format("{}_{}_{}", kind, seed_, graph_.size());
}

NodeId Sketch::Input(const Shape& shape, Distribution distribution) {
  return Input(SeededFloats(NextName("input"), shape, distribution));
}

NodeId Sketch::Input(Tensor value) {
  const std::string name = NextName("input");
  Dims shape(value.shape().begin(), value.shape().end());
  shape[0] = Dim::Symbol("batch");
  const DType dtype = value.dtype;
  inputs_[name] = std::move(value);
  return graph_.AddInput(name, dtype, std::move(shape));
}

NodeId Sketch::Weights(const Shape& shape, Distribution distribution) {
  return Constant(SeededFloats(NextName("weights"), shape, distribution));
}

NodeId Sketch::Apply(const Op& op, std::vector<NodeId> inputs, Attributes attributes) {
  return graph_.Add(op, NextName(op.name), std::move(inputs), std::move(attributes));
}

NodeId Sketch::Conv(NodeId x, int64_t filters, const Ints& kernel, Attributes attributes) {
  const int64_t groups = Node{.attributes = attributes}.Get<int64_t>("group", 1);
  const Shape shape{filters, ShapeOf(x)[1] / groups, kernel[0], kernel[1]};
  const float deviation = std::sqrt(static_cast<float>(filters) / Elements(shape));
  return Apply(kConv, {x, Weights(shape, {0, deviation}), Weights({filters}, {0, 0.3F})},
               std::move(attributes));
}

NodeId Sketch::BatchNorm(NodeId x) {
  const Shape channels{ShapeOf(x)[1]};
  return Apply(kBatchNormalization, {x, Weights(channels), Weights(channels), Weights(channels),
                                     Weights(channels, {1, 0.3F})});
}

NodeId Sketch::Channels(NodeId x, int64_t begin, int64_t end) {
  return Apply(kSlice, {x, Integers({begin}), Integers({end}), Integers({1})});
}

NodeId Sketch::Offsets(int64_t queries, int64_t keys) {
  const auto positions = [&](int64_t count, int64_t new_axis) {
    return Apply(kUnsqueeze,
                 {Apply(kRange, {Integer(0), Integer(count), Integer(1)}), Integers({new_axis})});
  };
  return Apply(kSub, {positions(keys, 0), positions(queries, 1)});
}

void Sketch::Output(NodeId value) {
  graph_.AddOutput(fmt::format("output_{}", graph_.outputs().size()), value);
}

Shape Sketch::ShapeOf(NodeId value) const { return ValuesOf(graph_.TypesAt(sizes())[value].shape); }

double Sketch::ErrorOf(const Graph& graph, const CompileOptions& options) const {
  return RelativeError(Program(graph, sizes(), options).Run(inputs_), Interpret(graph_, inputs_));
}

}  // namespace nightbench::engine
