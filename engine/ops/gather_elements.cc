#include "engine/graph/inference.h"
#include "engine/ops/indexing.h"
#include "engine/ops/ops.h"
#include "engine/plan/planner.h"
#include "engine/reference/reference.h"

namespace nightbench::engine {
namespace {

int64_t AxisOf(const Node& node) {
  return (node.Get<int64_t>("axis") + node.type.rank()) % node.type.rank();
}

Type InferGatherElements(Inference& inference) {
  const Type& data = inference.Input(0);
  const Type& indexes = inference.Input(1);
  inference.Require(indexes.dtype == DType::kInt64 && indexes.rank() == data.rank(),
                    "the indices must be integers of the data's rank");
  const int64_t axis = inference.Axis(inference.node().Get<int64_t>("axis"), data.rank());
  for (int64_t i = 0; i < data.rank(); ++i) {
    const Dim spare = data.shape[i] - indexes.shape[i];
    inference.Require(i == axis || !spare.is_constant() || spare.value() >= 0,
                      "the indices are larger than the data");
  }
  return {data.dtype, indexes.shape};
}

// Elements are only moved, so T stands for every type of its size.
template <class T>
View PlanGatherElementsAs(Planner& planner) {
  const View data = planner.Input(0);
  const View indexes = planner.Input(1);
  View output = planner.Allocate(data.dtype, Layout::Dense(planner.shape()));
  const int64_t axis = AxisOf(planner.node());
  const int64_t size = data.shape()[axis];
  const int64_t stride = data.layout.strides[axis];
  // Where each element would come from if its index were 0.
  Layout bases{planner.shape(), data.layout.strides};
  bases.strides[axis] = 0;
  const int64_t outer = bases.rank() - 1;
  const int64_t columns = bases.shape.back();
  // An index that is broadcast along a row picks the whole row.
  const bool whole_rows = indexes.layout.strides.back() == 0 && bases.strides.back() == 1;

  const auto run = [=, name = planner.node().name](const Frame& frame, Part part) {
    const Range rows = part.Of(bases.elements() / columns);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const T* base = frame.Data<T>(data) + bases.OffsetOf(row, outer);
      const auto* index = frame.Data<int64_t>(indexes) + indexes.layout.OffsetOf(row, outer);
      const auto element = [&](int64_t column) {
        const int64_t picked = index[column * indexes.layout.strides.back()];
        return base + column * bases.strides.back() + CheckedIndex(name, picked, size) * stride;
      };
      T* to = frame.Data<T>(output) + row * columns;
      if (whole_rows) {
        std::copy_n(element(0), columns, to);
      } else {
        for (int64_t column = 0; column < columns; ++column) to[column] = *element(column);
      }
    }
  };
  planner.Emit({"gather", {data, indexes}, output, run});
  return output;
}

View PlanGatherElements(Planner& planner) {
  return ElementBytes(planner.dtype()) == 8 ? PlanGatherElementsAs<int64_t>(planner)
                                            : PlanGatherElementsAs<float>(planner);
}

Array InterpretGatherElements(const Reference& reference) {
  const Array& data = reference.Input(0);
  const int64_t axis = AxisOf(reference.node());
  return reference.Tabulate([&](Index at) {
    at[axis] = CheckedIndex(reference.node().name, static_cast<int64_t>(reference.Input(1).At(at)),
                            data.shape[axis]);
    return data.At(at);
  });
}

}  // namespace

const Op kGatherElements{"GatherElements", InferGatherElements, PlanGatherElements,
                         InterpretGatherElements};

}  // namespace nightbench::engine
