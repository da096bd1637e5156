#pragma once

#include <deque>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "engine/graph/dim.h"
#include "engine/graph/op.h"
#include "engine/graph/tensor.h"
#include "kernels/base/types.h"

namespace nightbench::engine {

// A model, its weights or its inputs cannot be run as given.
struct InvalidModel : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Every node has one output, so an id names both the node and its value.
using NodeId = int;
inline constexpr NodeId kAbsent = -1;

// A value for each symbol.
using Sizes = std::map<std::string, int64_t>;

// Enough for a shape, for the pads of one, or for the lengths of a Split.
inline constexpr int64_t kMaxContents = 64;

struct Type {
  DType dtype = DType::kFloat32;
  Dims shape{};
  // The elements of a small integer tensor that follows from shapes alone.
  std::optional<Dims> contents{};

  int64_t rank() const { return std::ssize(shape); }
};

// The sizes of dims that are all constant.
Shape ValuesOf(const Dims& dims);

using Attribute = std::variant<int64_t, float, std::string, Ints, kernels::Activation>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Node {
  const Op* op = nullptr;
  std::string name{};
  std::vector<NodeId> inputs{};
  Attributes attributes{};
  Tensor constant{};  // Of a Constant.
  Type type{};

  bool Is(const Op& other) const { return op == &other; }
  NodeId input(size_t slot) const { return slot < inputs.size() ? inputs[slot] : kAbsent; }
  bool has(size_t slot) const { return input(slot) != kAbsent; }
  void SetInput(size_t slot, NodeId id);

  // Throws if the attribute has another type.
  template <class T>
  T Get(std::string_view attribute, T otherwise = {}) const {
    const auto found = attributes.find(attribute);
    if (found == attributes.end()) return otherwise;
    if (const T* value = std::get_if<T>(&found->second)) return *value;
    throw InvalidModel("attribute " + found->first + " of node " + name + " has the wrong type");
  }
};

struct Output {
  std::string name;
  NodeId value;
};

// A model: operators with ONNX's semantics, over dimensions that may be symbolic.
class Graph {
 public:
  NodeId AddInput(std::string name, DType dtype, Dims shape);
  NodeId AddConstant(std::string name, Tensor value);
  // Infers the node's type, or throws InvalidModel with its name and input shapes.
  NodeId Add(const Op& op, std::string name, std::vector<NodeId> inputs,
             Attributes attributes = {});
  NodeId Add(Node node);
  void AddOutput(std::string name, NodeId value);

  // Users of `id` see the new node. It may read nodes that were added after it, until Prune.
  void Replace(NodeId id, Node node);
  // Drops Identity and whatever no output needs, and puts each node after its inputs.
  void Prune();
  // Gives these symbols their values everywhere.
  void Specialize(const Sizes& sizes);

  // References stay valid until Prune.
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  const std::vector<NodeId>& inputs() const { return inputs_; }
  const std::vector<Output>& outputs() const { return outputs_; }

  // Names the first node that works for only one value of a symbolic dimension, if any does.
  const std::optional<std::string>& specialization() const { return specialization_; }

  // Every node's type when the symbols have these values.
  std::vector<Type> TypesAt(const Sizes& sizes) const;
  // The symbols' values that these inputs imply. Throws InvalidModel if they do not fit.
  Sizes SizesOf(const NamedTensors& inputs) const;
  // Two for each multiply-add of the convolutions and matmuls, by the direct algorithm.
  double FlopsAt(const Sizes& sizes, const Op* left_out = nullptr) const;

 private:
  Type InferType(const Node& node);

  std::deque<Node> nodes_;
  std::vector<NodeId> inputs_;
  std::vector<Output> outputs_;
  std::optional<std::string> specialization_;
};

Node ConstantNode(std::string name, Tensor value);

}  // namespace nightbench::engine
