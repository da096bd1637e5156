#include "engine/graph/inference.h"

#include <fmt/ranges.h>

namespace nightbench::engine {

const Type& Inference::Input(size_t slot) const {
  if (!node_.has(slot)) Fail(fmt::format("input {} is missing", slot));
  return type_of_(node_.input(slot));
}

const Dims& Inference::Floats(size_t slot) const {
  const Type& type = Input(slot);
  if (type.dtype != DType::kFloat32) {
    Fail(fmt::format("input {} must be float32, not {}", slot, type.dtype));
  }
  return type.shape;
}

const Dims& Inference::Contents(size_t slot) const {
  const Type& type = Input(slot);
  if (!type.contents) Fail(fmt::format("input {} must follow from shapes and constants", slot));
  return *type.contents;
}

void Inference::Require(bool condition, std::string_view otherwise) const {
  if (!condition) Fail(otherwise);
}

void Inference::Fail(std::string_view reason) const {
  std::vector<std::string> shapes;
  for (const NodeId input : node_.inputs) {
    if (input != kAbsent) shapes.push_back(fmt::format("{::}", type_of_(input).shape));
  }
  throw InvalidModel(fmt::format("{} node {} with input shapes {}: {}", node_.op->name, node_.name,
                                 fmt::join(shapes, ", "), reason));
}

int64_t Inference::Axis(int64_t axis, int64_t rank) const {
  if (axis < -rank || axis >= rank) Fail(fmt::format("there is no axis {}", axis));
  return axis < 0 ? axis + rank : axis;
}

Dim Inference::Same(const Dim& a, const Dim& b) {
  if (a == b) return a;
  if ((a - b).is_constant()) Fail(fmt::format("sizes {} and {} must be equal", a, b));
  // The plainer spelling is the one that other nodes are likely to have too.
  if (!a.is_constant() && !b.is_constant())
    return b.ToString().size() < a.ToString().size() ? b : a;
  const Dim& fixed = a.is_constant() ? a : b;
  specialization_ = fmt::format("{} node {} fixes {} at {}", node_.op->name, node_.name,
                                a.is_constant() ? b : a, fixed);
  return fixed;
}

Dims Inference::Broadcast(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  auto dim = result.end() - std::ssize(shorter);
  for (const Dim& other : shorter) {
    if (other != 1) *dim = *dim == 1 ? other : Same(*dim, other);
    ++dim;
  }
  return result;
}

Type Inference::Infer() {
  try {
    Type type = node_.op->infer(*this);
    Shape least;
    for (const Dim& dim : type.shape) {
      least.push_back(dim.is_constant() ? dim.value() : 1);
      Require(least.back() >= 0, "the input is too small");
    }
    Require(IsWithinLimits(least), "the result is over the limit of 2^40 elements or of 12 axes");
    return type;
  } catch (const std::invalid_argument& error) {
    Fail(error.what());
  } catch (const std::overflow_error& error) {
    Fail(error.what());
  }
}

}  // namespace nightbench::engine
