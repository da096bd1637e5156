#pragma once

#include "engine/graph/graph.h"
#include "engine/plan/plan.h"

namespace nightbench::engine {

struct PlanOptions {
  int threads = 1;
  bool uses_onednn = false;  // For convolutions and matmuls.
  Precision precision = Precision::kFp32;
  // Compute what no input's data affects while planning, and place temporaries in one arena.
  bool optimize = true;
};

// Turns f32 weights into a kernel's own format.
struct Packing {
  int64_t bytes;
  std::function<void(const float* weights, std::byte* packed)> pack;
};

// Weights that were converted while planning, for the plans of other sizes to share.
using WeightCache = std::map<std::pair<NodeId, std::string>, Tensor>;

Plan MakePlan(const Graph& graph, const Sizes& sizes, const PlanOptions& options,
              WeightCache& cache);

// The value of a node whose inputs are all constants. It may be a view of one of them.
Tensor EvaluateConstant(const Graph& graph, NodeId id);

// What an operator sees when it is planned: concrete shapes, and where its inputs lie.
class Planner {
 public:
  const PlanOptions& options() const { return options_; }
  const Node& node() const { return graph_[id_]; }
  const Shape& shape() const { return shape_; }
  // How the result is to be stored.
  DType dtype() const { return DTypeFor(id_); }
  // An absent view for an absent input.
  View Input(size_t slot) const;
  // The elements of an input that follows from shapes alone.
  Ints Contents(size_t slot) const;
  bool IsConstant(const View& view) const;
  // The data of a view if it is known already, and otherwise null.
  const float* ConstantData(const View& view) const;

  View Allocate(DType dtype, const Layout& layout);
  // The node's result, for a kernel that takes any distance between rows. Rows start at multiples
  // of `alignment`, or lie inside the result of a node that joins this one with others.
  View AllocateResult(const Order& order, int64_t alignment);
  // Where a joining node's inputs were told to put themselves, if any were.
  View JoinedResult() const { return views_[id_]; }
  // Opaque bytes that stand for a tensor of this shape.
  View AllocatePacked(const Shape& shape, int64_t bytes);
  void Emit(Step step);

  // Converts between float32 and bf16 where their types differ.
  void Copy(const View& from, const View& to);
  // The view itself if it has this type, and otherwise a copy that has.
  View StoredAs(const View& view, DType dtype);
  // The view itself if it is dense in this order, and otherwise a copy that is. A constant is
  // copied only once.
  View Dense(const View& view, const Order& order);
  View Dense(const View& view) { return Dense(view, RowMajor(view.layout.rank())); }
  // Row-major, or absent.
  View DenseInput(size_t slot) { return node().has(slot) ? Dense(Input(slot)) : View{}; }
  // The view as a matrix with contiguous rows, which are the last axis in `order`. Copies if it
  // must.
  View Matrix(const View& view, const Order& order);

  // The weights in a slot, in the format of the operator's `packing`.
  View PackedInput(size_t slot);
  // Plans `convert`, which may read only the input in `slot`. If that is a constant it runs now,
  // and once for each format.
  View ConvertInput(size_t slot, const std::string& format, const std::function<View()>& convert);

 private:
  friend Plan MakePlan(const Graph&, const Sizes&, const PlanOptions&, WeightCache&);
  friend Tensor EvaluateConstant(const Graph&, NodeId);

  Planner(const Graph& graph, const Sizes& sizes, const PlanOptions& options, WeightCache& cache);
  DType DTypeFor(NodeId id) const;
  View PlanNode();
  void PlanOutput(int64_t index);
  void Record(int64_t first_step, double flops);
  View ResultOf(NodeId id, const Order& order, int64_t alignment);
  View AddBuffer(DType dtype, const Layout& layout, int64_t bytes);
  View ViewOf(const Tensor& tensor);
  Tensor TensorOf(const View& view) const;

  const Graph& graph_;
  const PlanOptions options_;
  WeightCache& cache_;
  const std::vector<Type> types_;
  std::vector<View> views_;
  // For each node, the last one that joins it with others.
  std::vector<NodeId> joiners_;
  // The address of each buffer that is a constant.
  std::vector<std::byte*> addresses_;
  Plan plan_;
  NodeId id_ = 0;
  Shape shape_;
  // Steps run as they are emitted, and what they write becomes a constant.
  bool folding_ = false;
};

}  // namespace nightbench::engine
