#include <utility>

#include "engine/graph/inference.h"
#include "engine/ops/ops.h"
#include "engine/plan/planner.h"
#include "engine/reference/reference.h"

namespace nightbench::engine {
namespace {

Type WithShape(const Type& input, Dims shape) {
  const bool keeps_contents = shape.size() <= 1;
  return {input.dtype, std::move(shape), keeps_contents ? input.contents : std::nullopt};
}

Type InferReshape(Inference& inference) {
  const Type& input = inference.Input(0);
  Dims shape = inference.Contents(1);
  const bool zero_copies = inference.node().Get<int64_t>("allowzero") == 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 0 || !zero_copies) continue;
    inference.Require(axis < input.shape.size(), "a 0 in the shape has no axis to copy");
    shape[axis] = input.shape[axis];
  }
  if (const auto inferred = std::ranges::find(shape, Dim(-1)); inferred != shape.end()) {
    *inferred = 1;
    *inferred = Product(input.shape) / Product(shape);
  }
  inference.Same(Product(input.shape), Product(shape));
  return WithShape(input, std::move(shape));
}

Type InferUnsqueeze(Inference& inference) {
  const Type& input = inference.Input(0);
  Ints axes = ValuesOf(inference.Contents(1));
  for (int64_t& axis : axes) axis = inference.Axis(axis, input.rank() + std::ssize(axes));
  std::ranges::sort(axes);
  inference.Require(std::ranges::adjacent_find(axes) == axes.end(), "an axis is repeated");
  Dims shape = input.shape;
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return WithShape(input, std::move(shape));
}

Type InferSqueeze(Inference& inference) {
  const Type& input = inference.Input(0);
  Dims shape = input.shape;
  if (!inference.node().has(1)) {
    inference.Require(
        std::ranges::all_of(shape, [](const Dim& size) { return IsEqual(size, 1).is_constant(); }),
        "without axes, the rank would depend on the sizes");
    std::erase(shape, Dim(1));
    return WithShape(input, std::move(shape));
  }
  Ints axes = ValuesOf(inference.Contents(1));
  for (int64_t& axis : axes) axis = inference.Axis(axis, input.rank());
  std::ranges::sort(axes, std::greater());
  inference.Require(std::ranges::adjacent_find(axes) == axes.end(), "an axis is repeated");
  for (const int64_t axis : axes) {
    inference.Same(shape[axis], 1);
    shape.erase(shape.begin() + axis);
  }
  return WithShape(input, std::move(shape));
}

Type InferFlatten(Inference& inference) {
  const Type& input = inference.Input(0);
  const auto axis = inference.node().Get<int64_t>("axis", 1);
  const auto cut =
      input.shape.begin() + (axis == input.rank() ? axis : inference.Axis(axis, input.rank()));
  return {input.dtype, {Product({input.shape.begin(), cut}), Product({cut, input.shape.end()})}};
}

Type InferExpand(Inference& inference) {
  const Type& input = inference.Input(0);
  Type type{input.dtype, inference.Broadcast(input.shape, inference.Contents(1))};
  const Dim count = Product(type.shape);
  if (!input.contents || type.rank() > 1 || !count.is_constant() || count.value() > kMaxContents)
    return type;
  type.contents.emplace();
  for (int64_t i = 0; i < count.value(); ++i)
    type.contents->push_back((*input.contents)[i % input.contents->size()]);
  return type;
}

View PlanExpand(Planner& planner) {
  return planner.Input(0).With(planner.Input(0).layout.BroadcastTo(planner.shape()));
}

Array InterpretExpand(const Reference& reference) {
  return reference.Tabulate([&](const Index& at) { return reference.Input(0).At(at); });
}

View PlanReshape(Planner& planner) {
  const View input = planner.Input(0);
  if (auto layout = input.layout.Reshaped(planner.shape())) return input.With(*layout);
  const View dense = planner.Dense(input);
  return dense.With(dense.layout.Reshaped(planner.shape()).value());
}

Array InterpretReshape(const Reference& reference) {
  return {reference.shape(), reference.Input(0).values};
}

Order PermutationOf(const Node& node, int64_t rank) {
  const Order axes = RowMajor(rank);
  return node.Get<Ints>("perm", {axes.rbegin(), axes.rend()});
}

Type InferTranspose(Inference& inference) {
  const Type& input = inference.Input(0);
  const Order permutation = PermutationOf(inference.node(), input.rank());
  inference.Require(std::ranges::is_permutation(permutation, RowMajor(input.rank())),
                    "perm is not a permutation of the axes");
  Type type{input.dtype};
  for (const int64_t axis : permutation) type.shape.push_back(input.shape[axis]);
  return type;
}

View PlanTranspose(Planner& planner) {
  const View input = planner.Input(0);
  return input.With(input.layout.Permuted(PermutationOf(planner.node(), input.layout.rank())));
}

// A large model's check would otherwise spend most of its time on its weights' cache misses.
Array TransposedMatrix(const Array& matrix) {
  constexpr int64_t kBand = 16;
  const int64_t rows = matrix.shape[0];
  const int64_t columns = matrix.shape[1];
  Array result{{columns, rows}, std::vector<double>(matrix.values.size())};
  for (int64_t first = 0; first < rows; first += kBand) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = first; row < std::min(rows, first + kBand); ++row) {
        result.values[column * rows + row] = matrix.values[row * columns + column];
      }
    }
  }
  return result;
}

Array InterpretTranspose(const Reference& reference) {
  const Array& input = reference.Input(0);
  const Order permutation = PermutationOf(reference.node(), input.rank());
  if (permutation == Order{1, 0}) return TransposedMatrix(input);
  Index from(input.rank());
  return reference.Tabulate([&](const Index& at) {
    for (size_t axis = 0; axis < at.size(); ++axis) from[permutation[axis]] = at[axis];
    return input.At(from);
  });
}

struct Cut {
  int64_t axis;
  Dim start;
  Dim count;
  int64_t step;
};

// Counts a negative position from the end, and keeps it within [low, size + low].
Dim ClampPosition(const Dim& position, const Dim& size, int64_t low) {
  // Exporters spell "to the end" as a huge number, which must not enter the arithmetic.
  constexpr int64_t kHuge = std::numeric_limits<int32_t>::max();
  if (!position.is_constant()) {
    const bool from_end = IsLess(position, 0) == 1;
    return from_end ? size - Min(0 - position, size - low) : Min(position, size + low);
  }
  const int64_t value = position.value();
  if (value >= kHuge) return size + low;
  if (value <= -kHuge) return low;
  if (value < 0) return size - Min(-value, size - low);
  return value == 0 && low == 0 ? 0 : Min(value, size + low);
}

// `contents` gives the elements of an input. Any of the three views of a node can supply it.
std::vector<Cut> CutsOf(const Node& node, const Dims& shape,
                        const std::function<Dims(size_t slot)>& contents) {
  const Dims starts = contents(1);
  const Dims ends = contents(2);
  const Ints axes = node.has(3) ? ValuesOf(contents(3)) : RowMajor(std::ssize(starts));
  const Ints steps = node.has(4) ? ValuesOf(contents(4)) : Ints(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size()) {
    throw std::invalid_argument("starts, ends, axes and steps differ in length");
  }
  std::vector<Cut> cuts;
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t axis = axes[i] < 0 ? axes[i] + std::ssize(shape) : axes[i];
    if (axis < 0 || axis >= std::ssize(shape) || steps[i] == 0 ||
        std::ranges::find(cuts, axis, &Cut::axis) != cuts.end()) {
      throw std::invalid_argument("an axis is repeated or out of range, or a step is 0");
    }
    const int64_t low = steps[i] > 0 ? 0 : -1;
    Dim start = ClampPosition(starts[i], shape[axis], low);
    if (start == -1 && shape[axis] != 0) start = 0;
    const Dim span = ClampPosition(ends[i], shape[axis], low) - start;
    const Dim count = (span - (steps[i] > 0 ? 1 : -1)) / steps[i] + 1;
    cuts.push_back({axis, start, count.is_constant() && count.value() < 0 ? 0 : count, steps[i]});
  }
  return cuts;
}

template <class Context>
std::vector<Cut> CutsOf(const Context& context, const Shape& shape) {
  return CutsOf(context.node(), {shape.begin(), shape.end()}, [&](size_t slot) {
    const Ints values = context.Contents(slot);
    return Dims(values.begin(), values.end());
  });
}

Type InferSlice(Inference& inference) {
  Type type = inference.Input(0);
  const auto contents = [&](size_t slot) { return inference.Contents(slot); };
  for (const Cut& cut : CutsOf(inference.node(), type.shape, contents)) {
    type.shape[cut.axis] = cut.count;
    const std::optional<Dims> whole = std::exchange(type.contents, std::nullopt);
    if (!whole || !cut.start.is_constant() || !cut.count.is_constant()) continue;
    type.contents.emplace();
    for (int64_t i = 0; i < cut.count.value(); ++i) {
      type.contents->push_back((*whole)[cut.start.value() + i * cut.step]);
    }
  }
  return type;
}

View PlanSlice(Planner& planner) {
  View view = planner.Input(0);
  for (const Cut& cut : CutsOf(planner, view.shape())) {
    view.layout = view.layout.Sliced(cut.axis, cut.start.value(), cut.count.value(), cut.step);
  }
  return view;
}

Array InterpretSlice(const Reference& reference) {
  const Array& input = reference.Input(0);
  const std::vector<Cut> cuts = CutsOf(reference, input.shape);
  return reference.Tabulate([&](Index at) {
    for (const Cut& cut : cuts) at[cut.axis] = cut.start.value() + at[cut.axis] * cut.step;
    return input.At(at);
  });
}

struct Windows {
  explicit Windows(const Node& node)
      : axis(node.Get<int64_t>("axis")),
        size(node.Get<int64_t>("size")),
        step(node.Get<int64_t>("step")) {}

  int64_t axis;
  int64_t size;
  int64_t step;
};

Type InferUnfold(Inference& inference) {
  const Windows windows(inference.node());
  Dims shape = inference.Input(0).shape;
  shape[windows.axis] = (shape[windows.axis] - windows.size) / windows.step + 1;
  shape.insert(shape.begin() + windows.axis + 1, windows.size);
  return {inference.Input(0).dtype, shape};
}

View PlanUnfold(Planner& planner) {
  const Windows windows(planner.node());
  View view = planner.Input(0);
  Ints& strides = view.layout.strides;
  strides.insert(strides.begin() + windows.axis, strides[windows.axis] * windows.step);
  view.layout.shape = planner.shape();
  return view;
}

Array InterpretUnfold(const Reference& reference) {
  const Windows windows(reference.node());
  return reference.Tabulate([&](Index at) {
    at[windows.axis + 1] += at[windows.axis] * windows.step;
    at.erase(at.begin() + windows.axis);
    return reference.Input(0).At(at);
  });
}

Type InferDiagonals(Inference& inference) {
  Type type = inference.Input(0);
  const auto axis = inference.node().Get<int64_t>("axis");
  type.shape[axis] = inference.Contents(1).front();
  type.shape[axis + 1] = type.shape[axis + 1] - type.shape[axis] + 1;
  return type;
}

View PlanDiagonals(Planner& planner) {
  View view = planner.DenseInput(0);
  const auto axis = planner.node().Get<int64_t>("axis");
  const int64_t step = view.layout.strides[axis + 1];
  view.layout.shape = planner.shape();
  view.layout.offset += (planner.shape()[axis] - 1) * step;
  view.layout.strides[axis] = -step;
  return view;
}

constexpr Op ViewOperator(std::string_view name, Type (*infer)(Inference&), View (*plan)(Planner&),
                          Array (*reference)(const Reference&)) {
  return {.name = name, .infer = infer, .plan = plan, .reference = reference, .bf16 = kMovesBf16};
}

}  // namespace

const Op kReshape = ViewOperator("Reshape", InferReshape, PlanReshape, InterpretReshape);
const Op kUnsqueeze = ViewOperator("Unsqueeze", InferUnsqueeze, PlanReshape, InterpretReshape);
const Op kSqueeze = ViewOperator("Squeeze", InferSqueeze, PlanReshape, InterpretReshape);
const Op kFlatten = ViewOperator("Flatten", InferFlatten, PlanReshape, InterpretReshape);
const Op kExpand = ViewOperator("Expand", InferExpand, PlanExpand, InterpretExpand);
const Op kTranspose = ViewOperator("Transpose", InferTranspose, PlanTranspose, InterpretTranspose);
const Op kSlice = ViewOperator("Slice", InferSlice, PlanSlice, InterpretSlice);
const Op kUnfold = ViewOperator("Unfold", InferUnfold, PlanUnfold, InterpretUnfold);
const Op kDiagonals{"Diagonals", InferDiagonals, PlanDiagonals};

}  // namespace nightbench::engine
