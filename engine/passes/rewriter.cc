#include "engine/passes/rewriter.h"

namespace nightbench::engine {

Rewriter::Rewriter(Graph& graph) : graph_(graph), users_(graph.size()) {
  for (NodeId id = 0; id < graph.size(); ++id) Retain(graph[id]);
  for (const Output& output : graph.outputs()) ++users_[output.value];
}

const Node* Rewriter::Input(const Node& node, size_t slot, const Op& op) const {
  return node.has(slot) && graph_[node.input(slot)].Is(op) ? &graph_[node.input(slot)] : nullptr;
}

const Node* Rewriter::Fusable(const Node& node, size_t slot, const Op& op) const {
  return node.has(slot) && users_[node.input(slot)] == 1 ? Input(node, slot, op) : nullptr;
}

std::optional<Ints> Rewriter::Numbers(const Node& node, size_t slot) const {
  if (!node.has(slot)) return std::nullopt;
  const std::optional<Dims>& contents = graph_[node.input(slot)].type.contents;
  if (!contents || !std::ranges::all_of(*contents, &Dim::is_constant)) return std::nullopt;
  return ValuesOf(*contents);
}

std::optional<double> Rewriter::Scalar(const Node& node, size_t slot) const {
  const Node* scalar = Input(node, slot, kConstant);
  if (scalar == nullptr || scalar->constant.elements() != 1) return std::nullopt;
  const Tensor& value = scalar->constant;
  return value.dtype == DType::kInt64 ? static_cast<double>(value.At<int64_t>(0))
                                      : value.At<float>(0);
}

NodeId Rewriter::Add(Node node) {
  Retain(node);
  users_.push_back(0);
  return graph_.Add(std::move(node));
}

NodeId Rewriter::AddConstant(const std::string& name, Tensor value) {
  return Add(ConstantNode(name, std::move(value)));
}

bool Rewriter::Replace(NodeId id, Node node) {
  std::vector<NodeId> old_inputs = graph_[id].inputs;
  Retain(node);
  graph_.Replace(id, std::move(node));
  Release(std::move(old_inputs));
  return true;
}

void Rewriter::Retain(const Node& node) {
  for (const NodeId input : node.inputs) {
    if (input != kAbsent) ++users_[input];
  }
}

void Rewriter::Release(std::vector<NodeId> inputs) {
  while (!inputs.empty()) {
    const NodeId id = inputs.back();
    inputs.pop_back();
    if (id == kAbsent || --users_[id] > 0) continue;
    inputs.insert(inputs.end(), graph_[id].inputs.begin(), graph_[id].inputs.end());
    if (graph_[id].Is(kConstant)) graph_.Replace(id, ConstantNode({}, {}));
  }
}

int Rewrite(Graph& graph, const Rule& rule) {
  graph.Prune();
  Rewriter rewriter(graph);
  int fired = 0;
  const NodeId end = graph.size();
  for (NodeId id = 0; id < end; ++id) fired += rule(rewriter, id);
  if (fired > 0 || graph.size() > end) graph.Prune();
  return fired;
}

Tensor RowMajorCopy(const Tensor& tensor) {
  Tensor copy = Tensor::Allocate(DType::kFloat32, tensor.shape());
  if (tensor.layout.IsDense(RowMajor(tensor.layout.rank()))) {
    std::copy_n(tensor.data<float>(), tensor.elements(), copy.data<float>());
  } else {
    for (int64_t i = 0; i < copy.elements(); ++i) copy.data<float>()[i] = tensor.At<float>(i);
  }
  return copy;
}

std::vector<float> FloatsOf(const Tensor& tensor) {
  const Tensor copy = RowMajorCopy(tensor);
  return {copy.data<float>(), copy.data<float>() + copy.elements()};
}

}  // namespace nightbench::engine
