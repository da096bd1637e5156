#include "engine/graph/inference.h"
#include "engine/ops/indexing.h"
#include "engine/ops/ops.h"
#include "engine/plan/planner.h"
#include "engine/reference/reference.h"
#include "kernels/rows/copy.h"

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
    // Rows are found a batch at a time, so that their misses in the cache overlap.
    constexpr int64_t kBatch = 32;
    LayoutWalk base(bases, outer, rows.begin);
    LayoutWalk index(indexes.layout, outer, rows.begin);
    const auto element = [&](int64_t column) {
      const int64_t picked =
          frame.Data<int64_t>(indexes)[index.offset() + column * indexes.layout.strides.back()];
      return frame.Data<T>(data) + base.offset() + column * bases.strides.back() +
             CheckedIndex(name, picked, size) * stride;
    };
    for (int64_t first = rows.begin; first < rows.end; first += kBatch) {
      const int64_t count = std::min(kBatch, rows.end - first);
      const kernels::Rows<T> to{frame.Data<T>(output) + first * columns, columns};
      const T* from[kBatch];
      for (int64_t row = 0; row < count; ++row, base.Next(), index.Next()) {
        if (whole_rows) {
          from[row] = element(0);
          kernels::Fetch(from[row], std::min<int64_t>(columns * sizeof(T), 256));
        } else {
          for (int64_t column = 0; column < columns; ++column) to[row][column] = *element(column);
        }
      }
      for (int64_t row = 0; whole_rows && row < count; ++row)
        std::copy_n(from[row], columns, to[row]);
    }
  };
  planner.Emit({"gather", {data, indexes}, output, run});
  return output;
}

View PlanGatherElements(Planner& planner) {
  const DType dtype = planner.Input(0).dtype;
  return dtype == DType::kInt64  ? PlanGatherElementsAs<int64_t>(planner)
         : dtype == DType::kBf16 ? PlanGatherElementsAs<kernels::Bf16>(planner)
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

const Op kGatherElements{.name = "GatherElements",
                         .infer = InferGatherElements,
                         .plan = PlanGatherElements,
                         .reference = InterpretGatherElements,
                         .bf16 = kMovesBf16};

}  // namespace nightbench::engine
