#include <cstring>

#include "engine/graph/inference.h"
#include "engine/ops/ops.h"
#include "engine/plan/planner.h"
#include "engine/reference/reference.h"

namespace nightbench::engine {
namespace {

enum Slot : size_t { kData, kPads, kValue, kAxes };

std::string ModeOf(const Node& node) { return node.Get<std::string>("mode", "constant"); }

// The amounts before each axis, then those after each. Negative ones crop.
template <class Amounts, class Context>
Amounts PadsOf(const Context& context, int64_t rank) {
  const Amounts& given = context.Contents(kPads);
  const Order all = RowMajor(rank);
  const Amounts axes =
      context.node().has(kAxes) ? context.Contents(kAxes) : Amounts(all.begin(), all.end());
  if (given.size() != 2 * axes.size()) throw std::invalid_argument("each axis needs two pads");
  Amounts pads(2 * rank, 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = Dim(axes[i]).value();
    if (axis < -rank || axis >= rank) throw std::invalid_argument("an axis is out of range");
    pads[(axis + rank) % rank] = given[i];
    pads[(axis + rank) % rank + rank] = given[i + axes.size()];
  }
  return pads;
}

// The inputs along an axis that cropping leaves.
Range KeptOf(int64_t size, int64_t before, int64_t after) {
  return {std::max<int64_t>(0, -before), size - std::max<int64_t>(0, -after)};
}

Type InferPad(Inference& inference) {
  const Type& input = inference.Input(kData);
  const std::string mode = ModeOf(inference.node());
  inference.Require(mode == "constant" || mode == "edge" || mode == "reflect" || mode == "wrap",
                    "the mode is unknown");
  inference.Require(
      !inference.node().has(kValue) || (inference.Input(kValue).dtype == input.dtype &&
                                        Product(inference.Input(kValue).shape) == 1),
      "constant_value must be one value of the input's type");
  const Dims pads = PadsOf<Dims>(inference, input.rank());
  Type type{input.dtype};
  for (int64_t axis = 0; axis < input.rank(); ++axis) {
    const Dims sizes{input.shape[axis], pads[axis], pads[axis + input.rank()]};
    for (const Dim& pad : {sizes[1], sizes[2]}) {
      inference.Require(
          !pad.is_constant() || (pad.value() >= -kMaxElements && pad.value() <= kMaxElements),
          "a pad is out of range");
    }
    type.shape.push_back(sizes[0] + sizes[1] + sizes[2]);
    if (!std::ranges::all_of(sizes, &Dim::is_constant)) continue;
    const int64_t kept = KeptOf(sizes[0].value(), sizes[1].value(), sizes[2].value()).size();
    const int64_t widest = std::max({sizes[1].value(), sizes[2].value(), int64_t{0}});
    const int64_t needed = mode == "constant" || widest == 0 ? 0
                           : mode == "edge"                  ? 1
                                                             : widest + (mode == "reflect");
    inference.Require(kept >= needed, "the input is too small for these pads");
  }
  return type;
}

View FillValue(Planner& planner) {
  if (const View value = planner.Input(kValue))
    return planner.StoredAs(value.With({{}, {}, value.layout.offset}), planner.Input(kData).dtype);
  View zero = planner.Allocate(planner.Input(kData).dtype, Layout::Dense({}));
  planner.Emit({"scalar", {}, zero, [zero](const Frame& frame, Part part) {
                  if (part.index == 0)
                    std::memset(frame.Data<void>(zero), 0, ElementBytes(zero.dtype));
                }});
  return zero;
}

// Copies the input into the middle, then grows that region an axis at a time.
View PlanPad(Planner& planner) {
  const View input = planner.Input(kData);
  const int64_t rank = input.layout.rank();
  const Ints pads = PadsOf<Ints>(planner, rank);
  const std::string mode = ModeOf(planner.node());
  View output = planner.Allocate(input.dtype, Layout::Dense(planner.shape(), input.layout.order()));
  const View value = mode == "constant" ? FillValue(planner) : View{};

  Layout kept = input.layout;
  Layout filled = output.layout;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Range range = KeptOf(kept.shape[axis], pads[axis], pads[axis + rank]);
    kept = kept.Sliced(axis, range.begin, range.size());
    filled.shape[axis] = range.size();
    filled.offset += std::max<int64_t>(0, pads[axis]) * filled.strides[axis];
  }
  planner.Copy(input.With(kept), output.With(filled));

  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    const int64_t size = filled.shape[axis];
    for (const bool before : {true, false}) {
      const int64_t count = pads[before ? axis : axis + rank];
      if (count <= 0) continue;
      const Layout border = filled.Sliced(axis, before ? -count : size, count);
      const Layout from = mode == "edge" ? filled.Sliced(axis, before ? 0 : size - 1, 1)
                          : mode == "reflect"
                              ? filled.Sliced(axis, before ? count : size - 2, count, -1)
                          : mode == "wrap" ? filled.Sliced(axis, before ? size - count : 0, count)
                                           : value.layout;
      planner.Copy((value ? value : output).With(from.BroadcastTo(border.shape)),
                   output.With(border));
    }
    filled = filled.Sliced(axis, -std::max<int64_t>(0, pads[axis]), planner.shape()[axis]);
  }
  return output;
}

Array InterpretPad(const Reference& reference) {
  const Array& input = reference.Input(kData);
  const Ints pads = PadsOf<Ints>(reference, input.rank());
  const std::string mode = ModeOf(reference.node());
  return reference.Tabulate([&](Index at) {
    for (int64_t axis = 0; axis < input.rank(); ++axis) {
      const auto [begin, end] = KeptOf(input.shape[axis], pads[axis], pads[axis + input.rank()]);
      int64_t& i = at[axis] -= pads[axis];
      if (i >= begin && i < end) continue;
      if (mode == "constant") {
        return reference.node().has(kValue) ? reference.Input(kValue).values[0] : 0.0;
      }
      const int64_t edge = std::clamp(i, begin, end - 1);
      i = mode == "edge"      ? edge
          : mode == "reflect" ? 2 * edge - i
                              : i + (i < begin ? end - begin : begin - end);
    }
    return input.At(at);
  });
}

}  // namespace

const Op kPad{.name = "Pad",
              .infer = InferPad,
              .plan = PlanPad,
              .reference = InterpretPad,
              .bf16 = kMovesBf16};

}  // namespace nightbench::engine
