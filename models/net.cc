#include "models/net.h"

#include <cmath>

namespace nightbench::models {

using engine::Ints;
using engine::Tensor;

namespace {

// Small enough to leave the signal on top, and large enough that leaving one out would show.
constexpr float kOffsetDeviation = 0.1F;

engine::Distribution WithGain(float gain, int64_t inputs) {
  return {.deviation = gain / std::sqrt(static_cast<float>(inputs))};
}

engine::Attributes Sliding(int64_t kernel, int64_t stride, int64_t pad) {
  engine::Attributes attributes{{"kernel_shape", Ints(2, kernel)}, {"strides", Ints(2, stride)}};
  if (pad == kPadSame) {
    attributes["auto_pad"] = "SAME_UPPER";
  } else {
    attributes["pads"] = Ints(4, pad == kPadHalf ? kernel / 2 : pad);
  }
  return attributes;
}

engine::Attributes Sliding(const PoolSpec& spec) {
  engine::Attributes attributes = Sliding(spec.kernel, spec.stride, spec.pad);
  attributes["ceil_mode"] = int64_t{spec.rounds_up};
  return attributes;
}

}  // namespace

std::string Child(const std::string& sequence, int64_t index) {
  return sequence + "." + std::to_string(index);
}

int64_t Net::Size(NodeId value, int64_t axis) const {
  const engine::Type& type = graph_[value].type;
  return type.shape.at(axis < 0 ? axis + type.rank() : axis).value();
}

NodeId Net::Apply(const engine::Op& op, const std::string& name, std::vector<NodeId> inputs,
                  engine::Attributes attributes) {
  return graph_.Add(op, name, std::move(inputs), std::move(attributes));
}

NodeId Net::Constant(Tensor value) { return graph_.AddConstant({}, std::move(value)); }
NodeId Net::Float(float value) { return Constant(Tensor::Of<float>({}, {value})); }
NodeId Net::Integer(int64_t value) { return Constant(Tensor::Of<int64_t>({}, {value})); }
NodeId Net::Integers(const Ints& values) {
  return Constant(Tensor::Of({std::ssize(values)}, values));
}

NodeId Net::Parameter(const WeightRequest& request) {
  if (!tensors_.contains(request.name)) parameters_ += engine::Elements(request.shape);
  return Buffer(request);
}

NodeId Net::Buffer(const WeightRequest& request) {
  const auto [entry, is_new] = tensors_.try_emplace(request.name);
  if (is_new) entry->second = graph_.AddConstant(request.name, weights_.Get(request));
  return entry->second;
}

NodeId Net::Scale(const std::string& layer, int64_t size) {
  return Parameter({layer + ".weight", {size}, {1, kOffsetDeviation}});
}

NodeId Net::Bias(const std::string& layer, int64_t size) {
  return Parameter({layer + ".bias", {size}, {0, kOffsetDeviation}});
}

NodeId Net::Conv(const std::string& name, NodeId x, const ConvSpec& spec) {
  const int64_t channels = Size(x, 1) / spec.groups;
  const NodeId weights = Parameter({name + ".weight",
                                    {spec.filters, channels, spec.kernel, spec.kernel},
                                    WithGain(spec.gain, channels * spec.kernel * spec.kernel)});
  engine::Attributes attributes = Sliding(spec.kernel, spec.stride, spec.pad);
  attributes["group"] = spec.groups;
  return Apply(engine::kConv, name,
               {x, weights, spec.bias ? Bias(name, spec.filters) : engine::kAbsent},
               std::move(attributes));
}

NodeId Net::ConvTranspose(const std::string& name, NodeId x, int64_t filters, float gain) {
  const int64_t channels = Size(x, 1);
  const NodeId weights =
      Parameter({name + ".weight", {channels, filters, 4, 4}, WithGain(gain, 4 * channels)});
  return Apply(engine::kConvTranspose, name, {x, weights}, Sliding(4, 2, 1));
}

NodeId Net::GroupNorm(const std::string& name, NodeId x, int64_t groups) {
  return Apply(engine::kGroupNormalization, name,
               {x, Scale(name, Size(x, 1)), Bias(name, Size(x, 1))}, {{"num_groups", groups}});
}

NodeId Net::LayerNorm(const std::string& name, NodeId x, float epsilon) {
  return Apply(engine::kLayerNormalization, name,
               {x, Scale(name, Size(x, -1)), Bias(name, Size(x, -1))}, {{"epsilon", epsilon}});
}

NodeId Net::BatchNorm(const std::string& name, NodeId x, float epsilon) {
  const int64_t channels = Size(x, 1);
  Ignore(name + ".num_batches_tracked");
  return Apply(engine::kBatchNormalization, name,
               {x, Scale(name, channels), Bias(name, channels),
                Buffer({name + ".running_mean", {channels}, {0, kOffsetDeviation}}),
                Buffer({name + ".running_var", {channels}, {1, kOffsetDeviation}})},
               {{"epsilon", epsilon}});
}

NodeId Net::ConvNorm(const std::string& sequence, int index, NodeId x, const ConvSpec& spec,
                     float epsilon) {
  return BatchNorm(Child(sequence, index + 1), Conv(Child(sequence, index), x, spec), epsilon);
}

NodeId Net::Linear(const std::string& name, NodeId x, const LinearSpec& spec) {
  const int64_t inputs = Size(x, -1);
  const NodeId product = Project(
      name, x, Parameter({name + ".weight", {spec.features, inputs}, WithGain(spec.gain, inputs)}));
  return spec.bias ? Apply(engine::kAdd, name, {product, Bias(name, spec.features)}) : product;
}

NodeId Net::Project(const std::string& name, NodeId x, NodeId weights) {
  return Apply(engine::kMatMul, name, {x, Transpose(name, weights, {1, 0})});
}

NodeId Net::Map(const engine::Op& op, std::vector<NodeId> inputs, engine::Attributes attributes) {
  NodeId newest = 0;
  for (const NodeId input : inputs) {
    if (input > newest && !graph_[input].name.empty()) newest = input;
  }
  const std::string& name = graph_[newest].name;
  return Apply(op, name, std::move(inputs), std::move(attributes));
}

NodeId Net::Slice(NodeId x, int64_t axis, int64_t begin, int64_t end) {
  return Map(engine::kSlice, {x, Integers({begin}), Integers({end}), Integers({axis})});
}

NodeId Net::SizesOf(NodeId x, int64_t begin, int64_t end) {
  return Map(engine::kShape, {x}, {{"start", begin}, {"end", end}});
}

NodeId Net::Concat(std::vector<NodeId> parts, int64_t axis) {
  return Map(engine::kConcat, std::move(parts), {{"axis", axis}});
}

NodeId Net::MaxPool(NodeId x, const PoolSpec& spec) {
  return Map(engine::kMaxPool, {x}, Sliding(spec));
}

NodeId Net::AveragePool(NodeId x, const PoolSpec& spec) {
  engine::Attributes attributes = Sliding(spec);
  attributes["count_include_pad"] = int64_t{1};
  return Map(engine::kAveragePool, {x}, std::move(attributes));
}

NodeId Net::PoolAndFlatten(NodeId x, int64_t side) {
  x = Map(engine::kAdaptiveAveragePool, {x}, {{"output_size", Ints(2, side)}});
  return Map(engine::kReshape, {x, Integers({0, -1})});
}

NodeId Net::Relu6(const std::string& name, NodeId x) {
  return Apply(engine::kClip, name, {x, Float(0), Float(6)});
}

NodeId Net::GlobalPool(const std::string& name, NodeId x) {
  return Reshape(name, Apply(engine::kGlobalAveragePool, name, {x}), {0, -1});
}

NodeId Net::Reshape(const std::string& name, NodeId x, const Ints& shape) {
  return Apply(engine::kReshape, name, {x, Integers(shape)});
}

NodeId Net::Transpose(const std::string& name, NodeId x, const Ints& permutation) {
  return Apply(engine::kTranspose, name, {x}, {{"perm", permutation}});
}

}  // namespace nightbench::models
