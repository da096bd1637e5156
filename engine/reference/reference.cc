#include "engine/reference/reference.h"

namespace nightbench::engine {

Array Array::Of(const Tensor& tensor) {
  const bool dense = tensor.layout.IsDense(RowMajor(tensor.layout.rank()));
  Array array{tensor.shape(), std::vector<double>(tensor.elements())};
  const auto fill = [&]<class T>(const T* data) {
    for (int64_t i = 0; i < std::ssize(array.values); ++i) {
      array.values[i] = static_cast<double>(dense ? data[i] : tensor.At<T>(i));
    }
  };
  tensor.dtype == DType::kFloat32 ? fill(tensor.data<float>()) : fill(tensor.data<int64_t>());
  return array;
}

Array Array::Tabulate(const Shape& shape, const std::function<double(const Index&)>& value_at) {
  Array array{shape, std::vector<double>(Elements(shape))};
  Index index(shape.size(), 0);
  for (double& value : array.values) {
    value = value_at(index);
    for (int64_t axis = array.rank() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) {
      index[axis] = 0;
    }
  }
  return array;
}

double Array::At(const Index& index) const {
  auto position = index.end() - rank();
  int64_t flat = 0;
  for (const int64_t size : shape) {
    flat = flat * size + (size == 1 ? 0 : *position);
    ++position;
  }
  return values[flat];
}

Reference::Reference(const Graph& graph, NodeId id, const std::vector<Type>& types,
                     const std::vector<Array>& values)
    : node_(graph[id]),
      shape_(ValuesOf(types[id].shape)),
      dtype_(types[id].dtype),
      types_(types),
      values_(values) {}

Ints Reference::Contents(size_t slot) const {
  return ValuesOf(types_[node_.inputs.at(slot)].contents.value());
}

Array InterpretEach(const Reference& reference, const std::function<double(double)>& function) {
  Array array = reference.Input(0);
  std::ranges::transform(array.values, array.values.begin(), function);
  return array;
}

Array InterpretPair(const Reference& reference,
                    const std::function<double(double, double)>& function) {
  return reference.Tabulate([&](const Index& at) {
    return function(reference.Input(0).At(at), reference.Input(1).At(at));
  });
}

NamedArrays Interpret(Graph graph, const NamedTensors& inputs) {
  graph.Prune();
  const std::vector<Type> types = graph.TypesAt(graph.SizesOf(inputs));
  std::vector<NodeId> last_use(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId input : graph[id].inputs) {
      if (input != kAbsent) last_use[input] = id;
    }
  }
  for (const Output& output : graph.outputs()) last_use[output.value] = graph.size();

  std::vector<Array> values(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.Is(kInput) || node.Is(kConstant)) {
      values[id] = Array::Of(node.Is(kInput) ? inputs.at(node.name) : node.constant);
    } else if (node.op->reference != nullptr) {
      values[id] = node.op->reference(Reference(graph, id, types, values));
    } else {
      throw InvalidModel(std::string(node.op->name) + " has no fp64 reference");
    }
    for (const NodeId input : node.inputs) {
      if (input != kAbsent && last_use[input] == id) values[input] = {};
    }
  }
  NamedArrays outputs;
  for (const Output& output : graph.outputs()) outputs[output.name] = values[output.value];
  return outputs;
}

}  // namespace nightbench::engine
