#include "engine/ops/reduction.h"

#include <cmath>
#include <numeric>

#include "engine/graph/inference.h"
#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"
#include "engine/ops/wrapping.h"
#include "engine/reference/reference.h"
#include "kernels/rows/reduce.h"

namespace nightbench::engine {
namespace {

enum class Fold { kSum, kMean, kMax, kMin, kProduct };

Ints AxesOf(const Node& node, Ints given, int64_t rank) {
  if (given.empty() && node.Get<int64_t>("noop_with_empty_axes") == 0) return RowMajor(rank);
  for (int64_t& axis : given) axis += axis < 0 ? rank : 0;
  std::ranges::sort(given);
  return given;
}

template <class Context>
Ints AxesOf(const Context& context, int64_t rank) {
  return AxesOf(context.node(), context.node().has(1) ? context.Contents(1) : Ints{}, rank);
}

template <class Sizes>
Sizes WithOnes(Sizes shape, const Ints& axes) {
  for (const int64_t axis : axes) shape[axis] = 1;
  return shape;
}

Type InferReduce(Inference& inference) {
  const Node& node = inference.node();
  const Type& input = inference.Input(0);
  const Ints given = node.has(1) ? ValuesOf(inference.Contents(1)) : Ints{};
  for (const int64_t axis : given) inference.Axis(axis, input.rank());
  const Ints axes = AxesOf(node, given, input.rank());
  inference.Require(std::ranges::adjacent_find(axes) == axes.end(), "an axis is repeated");
  for (const int64_t axis : axes) {
    inference.Require(input.shape[axis] != 0 || !node.Is(kReduceMean), "an axis is empty");
  }
  Type type{input.dtype, WithOnes(input.shape, axes)};
  for (auto axis = axes.rbegin(); !KeepsAxes(node) && axis != axes.rend(); ++axis) {
    type.shape.erase(type.shape.begin() + *axis);
  }
  if (node.Is(kReduceProd) && input.contents && !axes.empty()) {
    type.contents = Dims{Product(*input.contents)};
  }
  return type;
}

// A dense tensor as [outer, length, inner], where the middle axis is worked along.
struct Lines {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

template <class T, class Step>
void FoldColumns(const T* in, const Lines& lines, T* out, Step step) {
  std::copy_n(in, lines.inner, out);
  for (int64_t row = 1; row < lines.length; ++row) {
    std::transform(out, out + lines.inner, in + row * lines.inner, out, step);
  }
}

// What folding no elements gives.
template <class T>
T NeutralOf(Fold fold) {
  using Limits = std::numeric_limits<T>;
  if (fold == Fold::kMax) return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  if (fold == Fold::kMin) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  return fold == Fold::kProduct ? 1 : 0;
}

template <class T>
void FoldLines(Fold fold, const T* in, const Lines& lines, T* out) {
  if (lines.length == 0) {
    std::fill_n(out, lines.inner, NeutralOf<T>(fold));
  } else if (fold == Fold::kMax) {
    FoldColumns(in, lines, out, [](T a, T b) { return std::isnan(b) ? b : std::max(a, b); });
  } else if (fold == Fold::kMin) {
    FoldColumns(in, lines, out, [](T a, T b) { return std::isnan(b) ? b : std::min(a, b); });
  } else if (fold == Fold::kProduct) {
    FoldColumns(in, lines, out, kTimes);
  } else if constexpr (std::is_same_v<T, float>) {
    if (lines.inner == 1) {
      *out = kernels::SumOfRow(in, lines.length);
    } else {
      kernels::SumOfColumns({in, lines.inner}, lines.length, lines.inner, out);
    }
  } else {
    FoldColumns(in, lines, out, kPlus);
  }
  for (int64_t i = 0; fold == Fold::kMean && i < lines.inner; ++i) out[i] /= lines.length;
}

// The input's own order if the folded axes adjoin in it, and otherwise one with them innermost.
Order OrderForFolding(const Layout& layout, const Ints& axes) {
  const auto is_kept = [&](int64_t axis) { return !std::ranges::binary_search(axes, axis); };
  Order order = layout.order();
  const auto first = std::ranges::find_if_not(order, is_kept);
  if (std::any_of(first, first + std::ssize(axes), is_kept))
    std::ranges::stable_partition(order, is_kept);
  return order;
}

View PlanReduce(Planner& planner, Fold fold) {
  const Shape shape = planner.Input(0).shape();
  const Ints axes = AxesOf(planner, std::ssize(shape));
  if (axes.empty()) return planner.Input(0);
  const Order order = OrderForFolding(planner.Input(0).layout, axes);
  const View input = planner.Dense(planner.Input(0), order);
  Lines lines;
  int64_t* kept = &lines.outer;
  for (const int64_t axis : order) {
    const bool folds = std::ranges::binary_search(axes, axis);
    (folds ? lines.length : *kept) *= shape[axis];
    if (folds) kept = &lines.inner;
  }
  const View output = planner.Allocate(input.dtype, Layout::Dense(WithOnes(shape, axes), order));
  const auto run = [=](const Frame& frame, Part part) {
    const Range own = part.Of(lines.outer);
    const auto fold_own = [&]<class T>(const T* in, T* out) {
      for (int64_t i = own.begin; i < own.end; ++i) {
        FoldLines(fold, in + i * lines.length * lines.inner, lines, out + i * lines.inner);
      }
    };
    input.dtype == DType::kFloat32
        ? fold_own(frame.Data(input), frame.Data(output))
        : fold_own(frame.Data<int64_t>(input), frame.Data<int64_t>(output));
  };
  const bool sums_floats = input.dtype == DType::kFloat32 && fold <= Fold::kMean;
  planner.Emit({sums_floats ? HighwayImplementation("sum") : "scalar", {input}, output, run});
  return output.With(output.layout.Reshaped(planner.shape()).value());
}

Array InterpretReduce(const Reference& reference, Fold fold) {
  const Array& input = reference.Input(0);
  const Shape shape = WithOnes(input.shape, AxesOf(reference, input.rank()));
  double next = 0;
  const Array numbers = Array::Tabulate(shape, [&](const Index&) { return next++; });
  const Array group_of =
      Array::Tabulate(input.shape, [&](const Index& at) { return numbers.At(at); });
  std::vector<std::vector<double>> groups(numbers.values.size());
  for (size_t i = 0; i < input.values.size(); ++i) {
    groups[static_cast<size_t>(group_of.values[i])].push_back(input.values[i]);
  }
  auto group = groups.begin();
  return reference.Tabulate([&](const Index&) {
    const std::vector<double>& values = *group++;
    if (values.empty()) return NeutralOf<double>(fold);
    if (std::ranges::any_of(values, [](double value) { return std::isnan(value); }))
      return double{NAN};
    if (fold == Fold::kMax) return std::ranges::max(values);
    if (fold == Fold::kMin) return std::ranges::min(values);
    if (fold == Fold::kProduct)
      return std::accumulate(values.begin(), values.end(), 1.0, std::multiplies());
    const double sum = std::accumulate(values.begin(), values.end(), 0.0);
    const double result = fold == Fold::kMean ? sum / values.size() : sum;
    return reference.dtype() == DType::kFloat32 ? result : std::trunc(result);
  });
}

template <Fold kFold>
constexpr Op ReduceOperator(std::string_view name) {
  return {name, InferReduce, [](Planner& planner) { return PlanReduce(planner, kFold); },
          [](const Reference& reference) { return InterpretReduce(reference, kFold); }};
}

Type InferCumSum(Inference& inference) {
  const Type& input = inference.Input(0);
  inference.Axis(inference.node().Get<int64_t>("axis"), input.rank());
  return {input.dtype, input.shape};
}

int64_t SummedAxis(const Node& node) {
  return (node.Get<int64_t>("axis") + node.type.rank()) % node.type.rank();
}

View PlanCumSum(Planner& planner) {
  const int64_t axis = SummedAxis(planner.node());
  Order order = RowMajor(std::ssize(planner.shape()));
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  const View input = planner.Dense(planner.Input(0), order);
  View output = planner.Allocate(input.dtype, Layout::Dense(input.shape(), order));
  const int64_t length = input.shape()[axis];
  const auto run = [=](const Frame& frame, Part part) {
    const Range own = part.Of(input.layout.elements() / length);
    const auto sum_own = [&]<class T>(const T* in, T* out) {
      using Total = std::conditional_t<std::is_integral_v<T>, T, double>;
      for (int64_t i = own.begin * length; i < own.end * length; i += length) {
        std::inclusive_scan(
            in + i, in + i + length, out + i, [](Total a, Total b) { return kPlus(a, b); },
            Total{0});
      }
    };
    input.dtype == DType::kFloat32
        ? sum_own(frame.Data(input), frame.Data(output))
        : sum_own(frame.Data<int64_t>(input), frame.Data<int64_t>(output));
  };
  planner.Emit({"scalar", {input}, output, run});
  return output;
}

Array InterpretCumSum(const Reference& reference) {
  const int64_t axis = SummedAxis(reference.node());
  return reference.Tabulate([&](Index at) {
    double sum = 0;
    for (; at[axis] >= 0; --at[axis]) sum += reference.Input(0).At(at);
    return sum;
  });
}

}  // namespace

Ints ReducedAxes(const Graph& graph, const Node& node) {
  const Ints given = node.has(1) ? ValuesOf(graph[node.input(1)].type.contents.value()) : Ints{};
  return AxesOf(node, given, graph[node.input(0)].type.rank());
}

const Op kReduceSum = ReduceOperator<Fold::kSum>("ReduceSum");
const Op kReduceMean = ReduceOperator<Fold::kMean>("ReduceMean");
const Op kReduceMax = ReduceOperator<Fold::kMax>("ReduceMax");
const Op kReduceMin = ReduceOperator<Fold::kMin>("ReduceMin");
const Op kReduceProd = ReduceOperator<Fold::kProduct>("ReduceProd");
const Op kCumSum{"CumSum", InferCumSum, PlanCumSum, InterpretCumSum};

}  // namespace nightbench::engine
