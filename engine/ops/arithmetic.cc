#include <cmath>

#include "engine/graph/inference.h"
#include "engine/ops/lowering/onednn.h"
#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"
#include "engine/plan/loop_nest.h"
#include "engine/reference/reference.h"

namespace nightbench::engine {
namespace {

using kernels::BinaryOp;

template <BinaryOp kOp, class T>
T Apply(const T& a, const T& b) {
  if constexpr (kOp == BinaryOp::kAdd) return a + b;
  if constexpr (kOp == BinaryOp::kSub) return a - b;
  if constexpr (kOp == BinaryOp::kMul) return a * b;
  if constexpr (kOp == BinaryOp::kDiv) return a / b;
}

// Wraps on overflow, and divides towards zero.
template <BinaryOp kOp>
int64_t ApplyToIntegers(int64_t a, int64_t b) {
  if (kOp != BinaryOp::kDiv) return static_cast<int64_t>(Apply<kOp, uint64_t>(a, b));
  if (b == 0) throw InvalidModel("an integer is divided by zero");
  return b == -1 ? static_cast<int64_t>(-static_cast<uint64_t>(a)) : a / b;
}

template <BinaryOp kOp>
Type InferBinary(Inference& inference) {
  const Type& a = inference.Input(0);
  const Type& b = inference.Input(1);
  inference.Require(a.dtype == b.dtype, "the inputs' types differ");
  Type type{a.dtype, inference.Broadcast(a.shape, b.shape)};
  if (!a.contents || !b.contents) return type;
  type.contents.emplace();
  for (int64_t i = 0; i < Product(type.shape).value(); ++i) {
    const Dim& x = (*a.contents)[i % a.contents->size()];
    const Dim& y = (*b.contents)[i % b.contents->size()];
    type.contents->push_back(x.is_constant() && y.is_constant()
                                 ? ApplyToIntegers<kOp>(x.value(), y.value())
                                 : Apply<kOp>(x, y));
  }
  return type;
}

// The result lies in memory as its first operand of full size does.
Order OrderOfResult(const Shape& shape, std::initializer_list<View> operands) {
  for (const View& operand : operands) {
    const auto is_forward = [](int64_t stride) { return stride > 0; };
    if (operand.shape() == shape && std::ranges::all_of(operand.layout.strides, is_forward)) {
      return operand.layout.order();
    }
  }
  return RowMajor(std::ssize(shape));
}

template <BinaryOp kOp>
void ComputeTile(DType dtype, const LoopNest::Tile& tile) {
  if (dtype == DType::kFloat32) {
    kernels::Binary(kOp, tile.Operand(1), tile.Operand(2), tile.Rows(0), tile.rows, tile.columns);
    return;
  }
  const auto out = tile.Rows<int64_t>(0);
  const auto a = tile.Operand<int64_t>(1);
  const auto b = tile.Operand<int64_t>(2);
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t column = 0; column < tile.columns; ++column) {
      out[row][column] = ApplyToIntegers<kOp>(a(row, column), b(row, column));
    }
  }
}

View PlanBinary(Planner& planner, BinaryOp op, void (*compute)(DType, const LoopNest::Tile&)) {
  const Shape& shape = planner.shape();
  const View a = planner.Input(0);
  const View b = planner.Input(1);
  const Layout layout = Layout::Dense(shape, OrderOfResult(shape, {a, b}));
  const auto primitive_for = [&](const kernels::onednn::Operand& output) {
    Shape aligned = b.shape();
    aligned.insert(aligned.begin(), shape.size() - aligned.size(), 1);
    const View right = b.With(b.layout.Reshaped(aligned).value());
    return a.shape() == shape ? kernels::onednn::Binary(op, OperandOf(a), OperandOf(right), output)
                              : std::nullopt;
  };
  if (auto output = TryOneDnn(planner, {a, b}, layout, primitive_for)) return *output;

  View output = planner.Allocate(a.dtype, layout);
  const LoopNest nest(
      {output, a.With(a.layout.BroadcastTo(shape)), b.With(b.layout.BroadcastTo(shape))});
  planner.Emit({a.dtype == DType::kFloat32 ? HighwayImplementation("binary") : "scalar",
                {a, b},
                output,
                [nest, compute, dtype = a.dtype](const Frame& frame, Part part) {
                  nest.Run(frame, part, [&](const LoopNest::Tile& tile) { compute(dtype, tile); });
                }});
  return output;
}

template <BinaryOp kOp>
Array InterpretBinary(const Reference& reference) {
  return reference.Tabulate([&](const Index& at) {
    const double value = Apply<kOp>(reference.Input(0).At(at), reference.Input(1).At(at));
    return reference.dtype() == DType::kFloat32 ? value : std::trunc(value);
  });
}

template <BinaryOp kOp>
constexpr Op BinaryOperator(std::string_view name) {
  return {.name = name,
          .infer = InferBinary<kOp>,
          .plan = [](Planner& planner) { return PlanBinary(planner, kOp, ComputeTile<kOp>); },
          .reference = InterpretBinary<kOp>,
          .pointwise = true};
}

}  // namespace

const Op kAdd = BinaryOperator<BinaryOp::kAdd>("Add");
const Op kSub = BinaryOperator<BinaryOp::kSub>("Sub");
const Op kMul = BinaryOperator<BinaryOp::kMul>("Mul");
const Op kDiv = BinaryOperator<BinaryOp::kDiv>("Div");

}  // namespace nightbench::engine
