#include "engine/graph/graph.h"

#include <fmt/ranges.h>

#include "engine/graph/inference.h"

namespace nightbench::engine {
namespace {

Type InferConstant(Inference& inference) {
  const Tensor& value = inference.node().constant;
  Type type{value.dtype == DType::kPacked ? DType::kFloat32 : value.dtype,
            Dims(value.shape().begin(), value.shape().end())};
  if (value.dtype == DType::kInt64 && type.rank() <= 1 && value.elements() <= kMaxContents) {
    type.contents.emplace();
    for (int64_t i = 0; i < value.elements(); ++i)
      type.contents->emplace_back(value.At<int64_t>(i));
  }
  return type;
}

Node WithSizes(Node input, const Sizes& sizes) {
  for (Dim& dim : input.type.shape) {
    const auto size = sizes.find(dim.symbol().value_or(""));
    if (size != sizes.end()) dim = size->second;
  }
  return input;
}

}  // namespace

const Op kInput{.name = "Input", .infer = [](Inference& in) { return in.node().type; }};
const Op kConstant{.name = "Constant", .infer = InferConstant};
const Op kIdentity{.name = "Identity", .infer = [](Inference& in) { return in.Input(0); }};

Shape ValuesOf(const Dims& dims) {
  Shape shape(dims.size());
  std::ranges::transform(dims, shape.begin(), &Dim::value);
  return shape;
}

void Node::SetInput(size_t slot, NodeId id) {
  if (slot >= inputs.size()) inputs.resize(slot + 1, kAbsent);
  inputs[slot] = id;
}

Node ConstantNode(std::string name, Tensor value) {
  return {.op = &kConstant, .name = std::move(name), .constant = std::move(value)};
}

NodeId Graph::AddInput(std::string name, DType dtype, Dims shape) {
  return inputs_.emplace_back(
      Add({.op = &kInput, .name = std::move(name), .type = {dtype, std::move(shape)}}));
}

NodeId Graph::AddConstant(std::string name, Tensor value) {
  return Add(ConstantNode(std::move(name), std::move(value)));
}

NodeId Graph::Add(const Op& op, std::string name, std::vector<NodeId> inputs,
                  Attributes attributes) {
  return Add({&op, std::move(name), std::move(inputs), std::move(attributes)});
}

NodeId Graph::Add(Node node) {
  node.type = InferType(node);
  nodes_.push_back(std::move(node));
  return size() - 1;
}

void Graph::AddOutput(std::string name, NodeId value) {
  outputs_.push_back({std::move(name), value});
}

void Graph::Replace(NodeId id, Node node) {
  node.type = InferType(node);
  nodes_[id] = std::move(node);
}

Type Graph::InferType(const Node& node) {
  Inference inference(node, [&](NodeId id) -> const Type& { return nodes_[id].type; });
  Type type = inference.Infer();
  if (!specialization_) specialization_ = inference.specialization();
  return type;
}

void Graph::Prune() {
  std::deque<Node> kept;
  std::vector<NodeId> new_id(nodes_.size(), kAbsent);
  // Depth first, with a stack of our own because graphs can be very deep.
  const auto keep = [&](NodeId root) {
    std::vector<std::pair<NodeId, size_t>> stack{{root, 0}};
    while (new_id[root] == kAbsent) {
      auto& [id, slot] = stack.back();
      Node& node = nodes_[id];
      if (slot < node.inputs.size()) {
        const NodeId input = node.inputs[slot++];
        if (input != kAbsent && new_id[input] == kAbsent) stack.emplace_back(input, 0);
        continue;
      }
      for (NodeId& input : node.inputs) input = input == kAbsent ? kAbsent : new_id[input];
      new_id[id] = node.Is(kIdentity) ? node.inputs[0] : static_cast<NodeId>(kept.size());
      if (!node.Is(kIdentity)) kept.push_back(std::move(node));
      stack.pop_back();
    }
    return new_id[root];
  };
  for (NodeId& input : inputs_) input = keep(input);
  for (Output& output : outputs_) output.value = keep(output.value);
  nodes_ = std::move(kept);
}

void Graph::Specialize(const Sizes& sizes) {
  specialization_.reset();
  for (const NodeId input : inputs_) nodes_[input] = WithSizes(nodes_[input], sizes);
  for (Node& node : nodes_) node.type = InferType(node);
}

std::vector<Type> Graph::TypesAt(const Sizes& sizes) const {
  std::vector<Type> types;
  types.reserve(nodes_.size());
  const auto infer = [&](const Node& node) {
    return Inference(node, [&](NodeId id) -> const Type& { return types[id]; }).Infer();
  };
  for (const Node& node : nodes_) {
    types.push_back(node.Is(kInput) ? infer(WithSizes(node, sizes)) : infer(node));
  }
  return types;
}

Sizes Graph::SizesOf(const NamedTensors& inputs) const {
  Sizes sizes;
  for (const NodeId id : inputs_) {
    const Node& input = nodes_[id];
    const auto found = inputs.find(input.name);
    if (found == inputs.end()) throw InvalidModel("there is no input named " + input.name);
    const Tensor& tensor = found->second;
    bool fits = tensor.dtype == input.type.dtype && tensor.layout.rank() == input.type.rank();
    for (int64_t axis = 0; fits && axis < input.type.rank(); ++axis) {
      const int64_t size = tensor.shape()[axis];
      const std::optional<std::string> symbol = input.type.shape[axis].symbol();
      fits = symbol ? size > 0 && sizes.emplace(*symbol, size).first->second == size
                    : input.type.shape[axis] == size;
    }
    if (!fits) {
      throw InvalidModel(fmt::format("input {} is {} {}, but must be {} {::}", input.name,
                                     tensor.dtype, tensor.shape(), input.type.dtype,
                                     WithSizes(input, sizes).type.shape));
    }
  }
  return sizes;
}

double Graph::FlopsAt(const Sizes& sizes, const Op* left_out) const {
  const std::vector<Type> types = TypesAt(sizes);
  double flops = 0;
  for (NodeId id = 0; id < size(); ++id) {
    const Node& node = nodes_[id];
    if (node.op->flops == nullptr || node.op == left_out) continue;
    flops += node.op->flops(Inference(node, [&](NodeId i) -> const Type& { return types[i]; }),
                            types[id]);
  }
  return flops;
}

}  // namespace nightbench::engine
