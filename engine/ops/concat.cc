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

View SliceFor(const View& joined, int64_t axis, int64_t start, const View& input) {
  return joined.With(joined.layout.Sliced(axis, start, input.shape()[axis]));
}

bool IsSameMemory(const View& a, const View& b) {
  return a.buffer == b.buffer && a.layout.offset == b.layout.offset &&
         a.layout.strides == b.layout.strides;
}

View PlanConcat(Planner& planner) {
  const int64_t axis = AxisOf(planner.node());
  // Gives each input that does not lie at its place in `joined` yet, with that place.
  const auto misplaced = [&](const View& joined) {
    std::vector<std::pair<View, View>> moves;
    int64_t start = 0;
    for (size_t slot = 0; slot < planner.node().inputs.size(); ++slot) {
      const View input = planner.Input(slot);
      const View place = SliceFor(joined, axis, start, input);
      if (!IsSameMemory(input, place)) moves.emplace_back(input, place);
      start += input.shape()[axis];
    }
    return moves;
  };

  View output = planner.JoinedResult();
  if (!output) {
    // The inputs may lie side by side already, as the start of a longer concatenation.
    output = planner.Input(0);
    output.layout.shape = planner.shape();
    if (misplaced(output).empty()) return output;
    output = planner.AllocateResult(planner.Input(0).layout.order(), 1);
  }
  for (const auto& [input, place] : misplaced(output)) planner.Copy(input, place);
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

const Op kConcat{.name = "Concat",
                 .infer = InferConcat,
                 .plan = PlanConcat,
                 .reference = InterpretConcat,
                 .bf16 = {[](const Node&, size_t) { return Bf16Input::kPassedOn; }, true},
                 .joins = true};

}  // namespace nightbench::engine
