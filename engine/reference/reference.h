#pragma once

#include <functional>

#include "engine/graph/graph.h"

// A plain fp64 interpreter. It shares no kernel, layout or plan with the backends that it judges.
namespace nightbench::engine {

using Index = Ints;

// Row-major. Integers are held as doubles too.
struct Array {
  Shape shape;
  std::vector<double> values;

  static Array Of(const Tensor& tensor);
  static Array Tabulate(const Shape& shape, const std::function<double(const Index&)>& value_at);

  int64_t rank() const { return std::ssize(shape); }
  // Broadcasts: the index may have more axes, and any value along an axis of size 1.
  double At(const Index& index) const;
};

// What an operator sees when it is interpreted.
class Reference {
 public:
  Reference(const Graph& graph, NodeId id, const std::vector<Type>& types,
            const std::vector<Array>& values);

  const Node& node() const { return node_; }
  const Shape& shape() const { return shape_; }
  DType dtype() const { return dtype_; }
  const Array& Input(size_t slot) const { return values_[node_.inputs.at(slot)]; }
  // Exact, even where a double would not be.
  Ints Contents(size_t slot) const;
  Array Tabulate(const std::function<double(const Index&)>& value_at) const {
    return Array::Tabulate(shape_, value_at);
  }

 private:
  const Node& node_;
  Shape shape_;
  DType dtype_;
  const std::vector<Type>& types_;
  const std::vector<Array>& values_;
};

// A function of each element of the first input, or of each pair that the first two broadcast to.
Array InterpretEach(const Reference& reference, const std::function<double(double)>& function);
Array InterpretPair(const Reference& reference,
                    const std::function<double(double, double)>& function);

using NamedArrays = std::map<std::string, Array>;

// The outputs of a graph that no pass has touched.
NamedArrays Interpret(Graph graph, const NamedTensors& inputs);

}  // namespace nightbench::engine
