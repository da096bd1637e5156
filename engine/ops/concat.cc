#include "engine/graph/inference.h"
#include "engine/ops/ops.h"
#include "engine/plan/planner.h"
#include "engine/reference/reference.h"

namespace nightbench::engine {
namespace {

int64_t AxisOf(const Node& node) {
  return (node.Get<int64_t>("axis") + node.type.rank()) % node.type.rank();
}

Type InferConcat(Inference& inference) {
  Type type = inference.Input(0);
  const int64_t axis = inference.Axis(inference.node().Get<int64_t>("axis"), type.rank());
  for (size_t slot = 1; slot < inference.node().inputs.size(); ++slot) {
    const Type& next = inference.Input(slot);
    inference.Require(next.dtype == type.dtype && next.rank() == type.rank(),
                      "the inputs differ in type or rank");
    for (int64_t i = 0; i < type.rank(); ++i) {
      type.shape[i] =
          i == axis ? type.shape[i] + next.shape[i] : inference.Same(type.shape[i], next.shape[i]);
    }
    if (type.contents && next.contents) {
      type.contents->insert(type.contents->end(), next.contents->begin(), next.contents->end());
    } else {
      type.contents.reset();
    }
  }
  return type;
}

View PlanConcat(Planner& planner) {
  const int64_t axis = AxisOf(planner.node());
  View output = planner.Allocate(planner.dtype(),
                                 Layout::Dense(planner.shape(), planner.Input(0).layout.order()));
  int64_t start = 0;
  for (size_t slot = 0; slot < planner.node().inputs.size(); ++slot) {
    const View input = planner.Input(slot);
    planner.Copy(input, output.With(output.layout.Sliced(axis, start, input.shape()[axis])));
    start += input.shape()[axis];
  }
  return output;
}

Array InterpretConcat(const Reference& reference) {
  const int64_t axis = AxisOf(reference.node());
  return reference.Tabulate([&](Index at) {
    size_t slot = 0;
    while (at[axis] >= reference.Input(slot).shape[axis])
      at[axis] -= reference.Input(slot++).shape[axis];
    return reference.Input(slot).At(at);
  });
}

}  // namespace

const Op kConcat{"Concat", InferConcat, PlanConcat, InterpretConcat};

}  // namespace nightbench::engine
