#include "engine/ops/lowering/pointwise.h"

namespace nightbench::engine {
namespace {

// A constant that lies across the result's rows, as exported rotary tables do, is laid out anew
// once.
View AlongRowsIfConstant(Planner& planner, const View& operand, const Layout& result) {
  if (!planner.IsConstant(operand) || operand.layout.rank() != result.rank() || result.rank() == 0)
    return operand;
  const Order order = result.order();
  const bool lies_across =
      operand.shape()[order.back()] > 1 && operand.layout.strides[order.back()] > 1;
  return lies_across ? planner.Dense(operand, order) : operand;
}

}  // namespace

DType SharedType(const Inference& inference, size_t first_slot) {
  const DType dtype = inference.Input(first_slot).dtype;
  for (size_t slot = first_slot; slot < inference.node().inputs.size(); ++slot) {
    inference.Require(inference.Input(slot).dtype == dtype, "the inputs' types differ");
  }
  return dtype;
}

Type InferPointwise(Inference& inference, DType dtype,
                    const std::function<Dim(const Dims&)>& on_sizes) {
  const size_t count = inference.node().inputs.size();
  Type type{dtype};
  bool from_shapes = on_sizes && dtype == DType::kInt64;
  for (size_t slot = 0; slot < count; ++slot) {
    type.shape = inference.Broadcast(type.shape, inference.Input(slot).shape);
    from_shapes = from_shapes && inference.Input(slot).contents;
  }
  if (!from_shapes) return type;
  type.contents.emplace();
  for (int64_t i = 0; i < Product(type.shape).value(); ++i) {
    Dims operands;
    for (size_t slot = 0; slot < count; ++slot) {
      operands.push_back(inference.Contents(slot)[i % inference.Contents(slot).size()]);
    }
    type.contents->push_back(on_sizes(operands));
  }
  return type;
}

Layout PointwiseLayout(const Shape& shape, const std::vector<View>& operands) {
  for (const View& operand : operands) {
    const auto is_forward = [](int64_t stride) { return stride > 0; };
    if (operand.shape() == shape && std::ranges::all_of(operand.layout.strides, is_forward)) {
      return Layout::Dense(shape, operand.layout.order());
    }
  }
  return Layout::Dense(shape);
}

View PlanPointwise(Planner& planner, std::vector<View> operands, std::string implementation,
                   std::function<void(const LoopNest::Tile&)> compute) {
  View output = planner.Allocate(planner.dtype(), PointwiseLayout(planner.shape(), operands));
  std::vector<View> views{output};
  for (View& operand : operands) {
    operand = AlongRowsIfConstant(planner, operand, output.layout);
    views.push_back(operand.With(operand.layout.BroadcastTo(planner.shape())));
  }
  planner.Emit({std::move(implementation), operands, output,
                [nest = LoopNest(std::move(views)), compute = std::move(compute)](
                    const Frame& frame, Part part) { nest.Run(frame, part, compute); }});
  return output;
}

}  // namespace nightbench::engine
