#include "engine/ops/indexing.h"

#include <fmt/format.h>

#include <cstring>

#include "engine/graph/inference.h"
#include "engine/ops/ops.h"
#include "engine/ops/wrapping.h"
#include "engine/plan/planner.h"
#include "engine/reference/reference.h"

namespace nightbench::engine {
namespace {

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

// How many leading axes of the data the last axis of the indices addresses.
int64_t IndexedAxes(Inference& inference) {
  const Type& indexes = inference.Input(1);
  inference.Require(indexes.dtype == DType::kInt64 && indexes.rank() > 0,
                    "the indices must be a tensor of integers");
  const int64_t axes = indexes.shape.back().value();
  inference.Require(axes >= 1 && axes <= inference.Input(0).rank(),
                    "the indices do not fit the data");
  return axes;
}

Type InferGatherND(Inference& inference) {
  const Type& table = inference.Input(0);
  const int64_t axes = IndexedAxes(inference);
  Dims shape = inference.Input(1).shape;
  shape.pop_back();
  shape.insert(shape.end(), table.shape.begin() + axes, table.shape.end());
  return {table.dtype, shape};
}

Type InferScatterND(Inference& inference) {
  const Type rows = InferGatherND(inference);
  const Type& updates = inference.Input(2);
  inference.Require(updates.dtype == rows.dtype && updates.rank() == rows.rank(),
                    "the updates do not fit the indices");
  for (int64_t axis = 0; axis < rows.rank(); ++axis)
    inference.Same(rows.shape[axis], updates.shape[axis]);
  return {rows.dtype, inference.Input(0).shape};
}

// Copies between the rows of `table` that the tuples of indexes name, and the rows of `list`.
void EmitIndexedRows(Planner& planner, const View& table, const View& list, bool scatters) {
  const View indexes = planner.DenseInput(1);
  const int64_t axes = indexes.shape().back();
  const int64_t count = indexes.layout.elements() / axes;
  const int64_t bytes = ElementBytes(table.dtype);
  const int64_t row_bytes = table.layout.strides[axes - 1] * bytes;
  const auto run = [=, name = planner.node().name](const Frame& frame, Part part) {
    // Rows may be named twice, so one thread scatters them all.
    const Range rows = scatters ? Range{0, part.index == 0 ? count : 0} : part.Of(count);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      auto* named = frame.Data<std::byte>(table);
      for (int64_t axis = 0; axis < axes; ++axis) {
        named += table.layout.strides[axis] * bytes *
                 CheckedIndex(name, frame.Data<int64_t>(indexes)[row * axes + axis],
                              table.shape()[axis]);
      }
      auto* listed = frame.Data<std::byte>(list) + row * row_bytes;
      std::memcpy(scatters ? named : listed, scatters ? listed : named, row_bytes);
    }
  };
  planner.Emit({scatters ? "scatter" : "gather",
                {scatters ? list : table, indexes},
                scatters ? table : list,
                run});
}

View PlanGatherND(Planner& planner) {
  View output = planner.Allocate(planner.dtype(), Layout::Dense(planner.shape()));
  EmitIndexedRows(planner, planner.DenseInput(0), output, false);
  return output;
}

View PlanScatterND(Planner& planner) {
  View output = planner.Allocate(planner.dtype(), Layout::Dense(planner.shape()));
  planner.Copy(planner.Input(0), output);
  EmitIndexedRows(planner, output, planner.DenseInput(2), true);
  return output;
}

// The row-major position in the data of each element that the indices name.
std::vector<int64_t> NamedPositions(const Reference& reference) {
  const Shape& shape = reference.Input(0).shape;
  const Array& indexes = reference.Input(1);
  const int64_t axes = indexes.shape.back();
  const int64_t width = Elements({shape.begin() + axes, shape.end()});
  std::vector<int64_t> positions;
  for (auto index = indexes.values.begin(); index != indexes.values.end();) {
    int64_t row = 0;
    for (int64_t axis = 0; axis < axes; ++axis) {
      row = row * shape[axis] +
            CheckedIndex(reference.node().name, static_cast<int64_t>(*index++), shape[axis]);
    }
    for (int64_t i = 0; i < width; ++i) positions.push_back(row * width + i);
  }
  return positions;
}

Array InterpretGatherND(const Reference& reference) {
  Array array{reference.shape(), {}};
  for (const int64_t position : NamedPositions(reference))
    array.values.push_back(reference.Input(0).values[position]);
  return array;
}

Array InterpretScatterND(const Reference& reference) {
  Array array = reference.Input(0);
  auto update = reference.Input(2).values.begin();
  for (const int64_t position : NamedPositions(reference)) array.values[position] = *update++;
  return array;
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
                  for (int64_t i = own.begin; i < own.end; ++i)
                    values[i] = kPlus(start, kTimes(i, step));
                }});
  return output;
}

Array InterpretRange(const Reference& reference) {
  return reference.Tabulate([&](const Index& at) {
    return reference.Input(0).values[0] + at[0] * reference.Input(2).values[0];
  });
}

}  // namespace

void FailIndex(const std::string& node, int64_t index, int64_t size) {
  throw InvalidModel(
      fmt::format("node {}: index {} is outside a table of {} entries", node, index, size));
}

const Op kGather{"Gather", InferGather, PlanGather, InterpretGather};
const Op kGatherND{"GatherND", InferGatherND, PlanGatherND, InterpretGatherND};
const Op kScatterND{"ScatterND", InferScatterND, PlanScatterND, InterpretScatterND};
const Op kRange{"Range", InferRange, PlanRange, InterpretRange};
// Its contents are always known, so there is never anything to plan.
const Op kShape{"Shape", InferShape, nullptr, InterpretShape};

}  // namespace nightbench::engine
