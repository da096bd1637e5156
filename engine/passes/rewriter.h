#pragma once

#include <functional>

#include "engine/graph/graph.h"

namespace nightbench::engine {

// What a rule needs to match a pattern and replace it. It keeps count of each value's users, and
// lets go of a constant as soon as it has none, so that old and new weights do not pile up.
class Rewriter {
 public:
  explicit Rewriter(Graph& graph);

  const Graph& graph() const { return graph_; }
  const Node& operator[](NodeId id) const { return graph_[id]; }

  // The node in a slot, if it is of this operator.
  const Node* Input(const Node& node, size_t slot, const Op& op) const;
  // The same, if also nothing else reads it, so that it can be fused away.
  const Node* Fusable(const Node& node, size_t slot, const Op& op) const;
  int Users(NodeId id) const { return users_[id]; }
  // The numbers in a slot, if they are all known.
  std::optional<Ints> Numbers(const Node& node, size_t slot) const;
  // The number in a slot, if it is a constant with one element.
  std::optional<double> Scalar(const Node& node, size_t slot) const;

  NodeId Add(Node node);
  NodeId AddConstant(const std::string& name, Tensor value);
  // Returns true, for a rule to return in turn.
  bool Replace(NodeId id, Node node);

 private:
  void Retain(const Node& node);
  void Release(std::vector<NodeId> inputs);

  Graph& graph_;
  std::vector<int> users_;
};

// Tries to replace one node, which is the last of its pattern.
using Rule = std::function<bool(Rewriter&, NodeId)>;

// Tries the rule on each node, inputs first. Returns how often it fired.
int Rewrite(Graph& graph, const Rule& rule);

// The elements of a float32 tensor in row-major order.
Tensor RowMajorCopy(const Tensor& tensor);
std::vector<float> FloatsOf(const Tensor& tensor);

}  // namespace nightbench::engine
