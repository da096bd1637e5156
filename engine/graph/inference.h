#pragma once

#include <functional>

#include "engine/graph/graph.h"

namespace nightbench::engine {

// What an operator sees when it validates a node and infers its type.
class Inference {
 public:
  using TypeOf = std::function<const Type&(NodeId)>;

  Inference(const Node& node, TypeOf type_of) : node_(node), type_of_(std::move(type_of)) {}

  const Node& node() const { return node_; }
  const Type& Input(size_t slot) const;
  // The shape of an input that must be float32.
  const Dims& Floats(size_t slot) const;
  // The elements of an input that must follow from shapes alone.
  const Dims& Contents(size_t slot) const;

  // Throws InvalidModel, naming the node and its input shapes.
  void Require(bool condition, std::string_view otherwise) const;
  // Counts a negative axis from the end.
  int64_t Axis(int64_t axis, int64_t rank) const;
  // The two must be equal. Symbols that are spelt differently are compared when a plan is made.
  Dim Same(const Dim& a, const Dim& b);
  Dims Broadcast(const Dims& a, const Dims& b);

  // Runs the operator's inference.
  Type Infer();
  // Set if the node equates a symbolic dimension with a number.
  const std::optional<std::string>& specialization() const { return specialization_; }

 private:
  [[noreturn]] void Fail(std::string_view reason) const;

  const Node& node_;
  TypeOf type_of_;
  std::optional<std::string> specialization_;
};

}  // namespace nightbench::engine
