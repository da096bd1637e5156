#include <fmt/format.h>

#include <cstring>

#include "engine/graph/inference.h"
#include "engine/ops/ops.h"
#include "engine/plan/planner.h"
#include "engine/reference/reference.h"

namespace nightbench::engine {
namespace {

[[noreturn]] void FailIndex(const std::string& node, int64_t index, int64_t size) {
  throw InvalidModel(
      fmt::format("Gather node {}: index {} is outside a table of {} entries", node, index, size));
}

// Every index is checked on every call: one predictable branch for each row that is copied.
int64_t CheckedIndex(const std::string& node, int64_t index, int64_t size) {
  if (index < -size || index >= size) FailIndex(node, index, size);
  return index < 0 ? index + size : index;
}

int64_t GatherAxis(const Node& node, int64_t rank) {
  return (node.Get<int64_t>("axis") + rank) % rank;
}

Type InferGather(Inference& inference) {
  const Type& table = inference.Input(0);
  const Type& indexes = inference.Input(1);
  inference.Require(indexes.dtype == DType::kInt64, "the indices must be integers");
  const int64_t axis = inference.Axis(inference.node().Get<int64_t>("axis"), table.rank());
  Type type{table.dtype, table.shape};
  type.shape.insert(type.shape.erase(type.shape.begin() + axis), indexes.shape.begin(),
                    indexes.shape.end());
  if (table.contents && indexes.contents &&
      std::ranges::all_of(*indexes.contents, &Dim::is_constant)) {
    type.contents.emplace();
    for (const int64_t index : ValuesOf(*indexes.contents)) {
      type.contents->push_back((*table.contents)[CheckedIndex(inference.node().name, index,
                                                              std::ssize(*table.contents))]);
    }
  }
  return type;
}

View PlanGather(Planner& planner) {
  const View table = planner.DenseInput(0);
  const View indexes = planner.DenseInput(1);
  View output = planner.Allocate(table.dtype, Layout::Dense(planner.shape()));
  const int64_t axis = GatherAxis(planner.node(), table.layout.rank());
  const int64_t size = table.shape()[axis];
  const int64_t count = indexes.layout.elements();
  const int64_t row_bytes = table.layout.strides[axis] * ElementBytes(table.dtype);
  const int64_t all_rows = output.layout.elements() / table.layout.strides[axis];

  const auto run = [=, name = planner.node().name](const Frame& frame, Part part) {
    const Range rows = part.Of(all_rows);
    const auto* index = frame.Data<int64_t>(indexes);
    const auto* from = frame.Data<std::byte>(table) + rows.begin / count * size * row_bytes;
    auto* to = frame.Data<std::byte>(output);
    for (int64_t row = rows.begin, i = row % count; row < rows.end; ++row) {
      std::memcpy(to + row * row_bytes, from + CheckedIndex(name, index[i], size) * row_bytes,
                  row_bytes);
      if (++i < count) continue;
      i = 0;
      from += size * row_bytes;
    }
  };
  planner.Emit({"gather", {table, indexes}, output, run});
  return output;
}

Array InterpretGather(const Reference& reference) {
  const Array& table = reference.Input(0);
  const Array& indexes = reference.Input(1);
  const int64_t axis = GatherAxis(reference.node(), table.rank());
  return reference.Tabulate([&](Index at) {
    const auto first = at.begin() + axis;
    const auto index = static_cast<int64_t>(indexes.At({first, first + indexes.rank()}));
    at.insert(at.erase(first, first + indexes.rank()),
              CheckedIndex(reference.node().name, index, table.shape[axis]));
    return table.At(at);
  });
}

// The axes of its input that a Shape node reports.
Range AxesOf(const Node& node, int64_t rank) {
  const auto bound = [&](const char* name, int64_t otherwise) {
    const auto value = node.Get<int64_t>(name, otherwise);
    return std::clamp<int64_t>(value < 0 ? value + rank : value, 0, rank);
  };
  return {bound("start", 0), std::max(bound("start", 0), bound("end", rank))};
}

Type InferShape(Inference& inference) {
  const Dims& shape = inference.Input(0).shape;
  const Range axes = AxesOf(inference.node(), std::ssize(shape));
  return {DType::kInt64, {axes.size()}, Dims(shape.begin() + axes.begin, shape.begin() + axes.end)};
}

Array InterpretShape(const Reference& reference) {
  const Shape& shape = reference.Input(0).shape;
  const Range axes = AxesOf(reference.node(), std::ssize(shape));
  return {reference.shape(), {shape.begin() + axes.begin, shape.begin() + axes.end}};
}

Type InferRange(Inference& inference) {
  const auto scalar = [&](size_t slot) {
    inference.Require(inference.Contents(slot).size() == 1, "the inputs must be scalars");
    return inference.Contents(slot).front();
  };
  const int64_t step = scalar(2).value();
  const Dim count = (scalar(1) - scalar(0) - (step > 0 ? 1 : -1)) / step + 1;
  return {DType::kInt64, {count.is_constant() && count.value() < 0 ? 0 : count}};
}

View PlanRange(Planner& planner) {
  View output = planner.Allocate(DType::kInt64, Layout::Dense(planner.shape()));
  const int64_t start = planner.Contents(0)[0];
  const int64_t step = planner.Contents(2)[0];
  planner.Emit({"scalar", {}, output, [=](const Frame& frame, Part part) {
                  const Range own = part.Of(output.shape()[0]);
                  auto* values = frame.Data<int64_t>(output);
                  for (int64_t i = own.begin; i < own.end; ++i) values[i] = start + i * step;
                }});
  return output;
}

Array InterpretRange(const Reference& reference) {
  return reference.Tabulate([&](const Index& at) {
    return reference.Input(0).values[0] + at[0] * reference.Input(2).values[0];
  });
}

}  // namespace

const Op kGather{"Gather", InferGather, PlanGather, InterpretGather};
const Op kRange{"Range", InferRange, PlanRange, InterpretRange};
// Its contents are always known, so there is never anything to plan.
const Op kShape{"Shape", InferShape, nullptr, InterpretShape};

}  // namespace nightbench::engine
