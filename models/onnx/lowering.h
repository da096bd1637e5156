#pragma once

#include <functional>
#include <span>

#include "engine/ops/ops.h"
#include "models/onnx/file.h"

namespace nightbench::models {

using engine::NodeId;
using NodeIds = std::vector<NodeId>;

// What a rule sees when it turns one ONNX node into the engine's operators.
class Lowering {
 public:
  Lowering(engine::Graph& graph, const OnnxNode& node, NodeIds inputs)
      : graph_(graph), node_(node), inputs_(std::move(inputs)) {}

  const OnnxNode& node() const { return node_; }
  const NodeIds& inputs() const { return inputs_; }
  OnnxType InputType(size_t slot) const { return node_.types.at(slot); }
  // kAbsent for an input that the node leaves out.
  NodeId operator[](size_t slot) const {
    return slot < inputs_.size() ? inputs_[slot] : engine::kAbsent;
  }
  bool Has(size_t slot) const { return (*this)[slot] != engine::kAbsent; }
  // The input in a slot, or the list in the attribute that older opsets have in its place.
  NodeId InputOr(size_t slot, const char* attribute);

  template <class T>
  T Get(const char* attribute, const T& otherwise = {}) const {
    const auto found = node_.attributes.find(attribute);
    return found == node_.attributes.end() ? otherwise : std::get<T>(found->second);
  }
  // The attribute `axis`, counted from the front of the first input.
  int64_t Axis(int64_t otherwise) const;

  const engine::Node& Node(NodeId value) const {
    Require(value != engine::kAbsent, "an input that it needs is left out");
    return graph_[value];
  }
  const engine::Dims& Shape(NodeId value) const { return Node(value).type.shape; }
  int64_t Rank(NodeId value) const { return Node(value).type.rank(); }
  bool IsFloat(NodeId value) const { return Node(value).type.dtype == engine::DType::kFloat32; }
  // The elements of a value that must be a constant.
  std::vector<double> Numbers(NodeId value) const;
  double Number(NodeId value) const;
  // Throws InvalidModel.
  void Require(bool condition, std::string_view otherwise) const;

  // A small result of constants is computed at once, so that shape arithmetic leaves nothing.
  NodeId Add(const engine::Op& op, NodeIds inputs, engine::Attributes attributes = {});
  NodeId Constant(engine::Tensor value) { return graph_.AddConstant(node_.name, std::move(value)); }
  NodeId Float(float value) { return Constant(engine::Tensor::Of<float>({}, {value})); }
  NodeId Integer(int64_t value) { return Constant(engine::Tensor::Of<int64_t>({}, {value})); }
  NodeId Integers(const engine::Ints& values);
  // A scalar of the same type as `like`.
  NodeId Scalar(NodeId like, int value) { return IsFloat(like) ? Float(value) : Integer(value); }
  NodeId AsFloat(NodeId value);

  // The sizes of some axes, and their product, as vectors.
  NodeId Sizes(NodeId value, int64_t begin, int64_t end);
  NodeId Size(NodeId value, int64_t axis) { return Sizes(value, axis, axis + 1); }
  NodeId Count(NodeId value, int64_t begin, int64_t end);
  NodeId Join(NodeIds vectors) {
    return Add(engine::kConcat, std::move(vectors), {{"axis", int64_t{0}}});
  }
  NodeId Reshape(NodeId value, NodeId shape);
  NodeId ReshapeLike(NodeId value, NodeId like) {
    return Reshape(value, Sizes(like, 0, Rank(like)));
  }
  NodeId Transpose(NodeId value, const engine::Ints& permutation);
  NodeId Unsqueeze(NodeId value, const engine::Ints& axes);
  NodeId Squeeze(NodeId value, const engine::Ints& axes);

 private:
  NodeId AddFolded(const engine::Op& op, NodeIds inputs, engine::Attributes attributes);

  engine::Graph& graph_;
  const OnnxNode& node_;
  NodeIds inputs_;
};

// How one ONNX operator is imported.
struct OnnxRule {
  std::string_view op;
  // Gives the outputs in order. It may leave out optional ones at the end.
  std::function<NodeIds(Lowering&)> lower;
  // Those that it takes, between spaces. "mode=a|b" takes only these values.
  std::string_view attributes{};
  std::string_view limits{};  // For the docs: what else `lower` refuses.
};

// A rule for an operator that the engine has as it is.
OnnxRule Direct(const engine::Op& op, std::string_view attributes = {},
                std::string_view limits = {});

// A rule's function for an operator with one output.
std::function<NodeIds(Lowering&)> One(NodeId (*lower)(Lowering&));

std::vector<OnnxRule> ElementwiseRules();
std::vector<OnnxRule> ShapeRules();
std::vector<OnnxRule> LayerRules();

}  // namespace nightbench::models
