#include "models/onnx/lowering.h"

#include <fmt/format.h>

#include "engine/plan/planner.h"
#include "engine/reference/reference.h"

namespace nightbench::models {

using namespace engine;

NodeId Lowering::InputOr(size_t slot, const char* attribute) {
  return node_.attributes.contains(attribute) ? Integers(Get<Ints>(attribute)) : (*this)[slot];
}

int64_t Lowering::Axis(int64_t otherwise) const {
  const int64_t axis = Get("axis", otherwise);
  const int64_t rank = Rank((*this)[0]);
  Require(axis >= -rank && axis < rank, fmt::format("there is no axis {}", axis));
  return axis < 0 ? axis + rank : axis;
}

std::vector<double> Lowering::Numbers(NodeId value) const {
  Require(Node(value).Is(kConstant), Node(value).name + " must follow from shapes and constants");
  return Array::Of(Node(value).constant).values;
}

double Lowering::Number(NodeId value) const {
  Require(Product(Shape(value)) == 1, Node(value).name + " must be one number");
  return Numbers(value).front();
}

void Lowering::Require(bool condition, std::string_view otherwise) const {
  if (!condition)
    throw InvalidModel(fmt::format("{} node {}: {}", node_.op, node_.name, otherwise));
}

// The engine computes integers in 64 bits, so whatever could leave 32 is cut back.
NodeId Lowering::Add(const Op& op, NodeIds inputs, Attributes attributes) {
  constexpr const Op* kCanOverflow[] = {&kAdd, &kSub, &kMul,       &kDiv,        &kPow,
                                        &kNeg, &kAbs, &kReduceSum, &kReduceProd, &kCumSum};
  const bool wraps = !node_.types.empty() && node_.types.back() == OnnxType::kInt32 &&
                     std::ranges::count(kCanOverflow, &op) > 0 && !IsFloat(inputs.front());
  if (wraps) attributes[kWrapsAt32Bits] = int64_t{1};
  const NodeId result = AddFolded(op, std::move(inputs), std::move(attributes));
  return wraps ? AddFolded(kCast, {result}, {{"to", int64_t{kToInt32}}}) : result;
}

NodeId Lowering::AddFolded(const Op& op, NodeIds inputs, Attributes attributes) {
  const NodeId id = graph_.Add(op, node_.name, std::move(inputs), std::move(attributes));
  const Type& type = graph_[id].type;
  const auto is_constant = [&](NodeId in) { return in == kAbsent || graph_[in].Is(kConstant); };
  if (type.contents && std::ranges::all_of(*type.contents, &Dim::is_constant)) {
    return Constant(Tensor::Of(ValuesOf(type.shape), ValuesOf(*type.contents)));
  }
  const bool folds = std::ranges::all_of(graph_[id].inputs, is_constant) &&
                     Product(type.shape).value() <= kMaxContents;
  return folds ? Constant(EvaluateConstant(graph_, id)) : id;
}

NodeId Lowering::Integers(const Ints& values) {
  return Constant(Tensor::Of({std::ssize(values)}, values));
}

NodeId Lowering::AsFloat(NodeId value) {
  return IsFloat(value) ? value : Add(kCast, {value}, {{"to", int64_t{kToFloat}}});
}

NodeId Lowering::Sizes(NodeId value, int64_t begin, int64_t end) {
  return Add(kShape, {value}, {{"start", begin}, {"end", end}});
}

NodeId Lowering::Count(NodeId value, int64_t begin, int64_t end) {
  return begin == end ? Integers({1}) : Add(kReduceProd, {Sizes(value, begin, end)});
}

NodeId Lowering::Reshape(NodeId value, NodeId shape) {
  return Add(kReshape, {value, shape}, {{"allowzero", int64_t{1}}});
}

NodeId Lowering::Transpose(NodeId value, const Ints& permutation) {
  return Add(kTranspose, {value}, {{"perm", permutation}});
}

NodeId Lowering::Unsqueeze(NodeId value, const Ints& axes) {
  return Add(kUnsqueeze, {value, Integers(axes)});
}

NodeId Lowering::Squeeze(NodeId value, const Ints& axes) {
  return Add(kSqueeze, {value, Integers(axes)});
}

OnnxRule Direct(const Op& op, std::string_view attributes, std::string_view limits) {
  return {op.name,
          [&op](Lowering& at) { return NodeIds{at.Add(op, at.inputs(), at.node().attributes)}; },
          attributes, limits};
}

std::function<NodeIds(Lowering&)> One(NodeId (*lower)(Lowering&)) {
  return [lower](Lowering& at) { return NodeIds{lower(at)}; };
}

}  // namespace nightbench::models
