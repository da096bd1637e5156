#include "engine/graph/inference.h"
#include "engine/ops/lowering/onednn.h"
#include "engine/ops/lowering/product.h"
#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"
#include "engine/reference/reference.h"
#include "kernels/gemm/gemm.h"
#include "kernels/gemm/select.h"

namespace nightbench::engine {
namespace {

// As in NumPy, a vector is a row on the left and a column on the right.
template <class Sizes>
std::pair<Sizes, Sizes> AsMatrices(Sizes a, Sizes b) {
  if (a.size() == 1) a.insert(a.begin(), 1);
  if (b.size() == 1) b.push_back(1);
  return {std::move(a), std::move(b)};
}

Type InferMatMul(Inference& inference) {
  const Dims& left = inference.Floats(kSource);
  const Dims& right = inference.Floats(kWeights);
  inference.Require(!left.empty() && !right.empty(), "scalars have no matrix product");
  const auto [a, b] = AsMatrices(left, right);
  inference.Require(inference.Same(a.back(), b.end()[-2]) != 0, "the inner dimension is empty");
  Dims shape = inference.Broadcast({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  if (left.size() > 1) shape.push_back(a.end()[-2]);
  if (right.size() > 1) shape.push_back(b.back());
  return {DType::kFloat32, shape};
}

double CountFlops(const Inference& inference, const Type& output) {
  return 2.0 * Product(output.shape).value() * inference.Floats(kSource).back().value();
}

std::optional<Packing> PackingOf(const Node& node, size_t slot, const Layout& weights,
                                 Precision precision) {
  if (slot != kWeights || weights.rank() != 2) return std::nullopt;
  return ProductPacking(node, weights, 1, precision);
}

// One matrix on the right serves every row on the left.
View PlanLinear(Planner& planner) {
  const bool on_onednn = planner.options().uses_onednn;
  const auto rows_of = [&](const View& view) {
    if (!view) return view;
    return planner.Matrix(on_onednn ? planner.Dense(view) : view, RowMajor(view.layout.rank()));
  };
  View source = rows_of(planner.Input(kSource));
  const View residual = rows_of(planner.Input(kResidual));
  if (!on_onednn) {
    View output = planner.AllocateResult(RowMajor(std::ssize(planner.shape())), 1);
    EmitProduct(planner, {source, residual, rows_of(output)});
    return output;
  }
  View output = planner.Allocate(DType::kFloat32, Layout::Dense(planner.shape()));
  source = InProductPrecision(planner, source);
  EmitWeighted(planner,
               kernels::onednn::Linear(OperandOf(source), WeightsOperand(planner),
                                       OperandOf(rows_of(output)), EpilogueOf(planner.node())),
               source, residual, output);
  return output;
}

// The operands have the output's rank. Their leading axes equal its, or are 1.
void EmitBatchedOnOneDnn(Planner& planner, const View& a, const View& b, const View& output) {
  // oneDNN's fast code takes dense matrices, plain or transposed, stacked in order.
  const auto operand = [&](const View& view) {
    Order order = RowMajor(view.layout.rank());
    if (view.layout.strides.back() != 1) std::swap(order.end()[-1], order.end()[-2]);
    return InProductPrecision(planner, planner.Dense(view, order));
  };
  const View left = operand(a);
  const View right = operand(b);
  EmitOneDnn(planner, kernels::onednn::MatMul(OperandOf(left), OperandOf(right), OperandOf(output)),
             {left, right}, output);
}

void EmitBatched(Planner& planner, View a, View b, const View& output) {
  const int64_t stacked = output.layout.rank() - 2;
  if (a.layout.strides.back() != 1) a = planner.Dense(a);
  for (View* operand : {&a, &b}) {
    Shape shape = operand->shape();
    std::copy_n(output.shape().begin(), stacked, shape.begin());
    operand->layout = operand->layout.BroadcastTo(shape);
  }
  const int64_t height = a.shape()[stacked];
  const kernels::ProductShape shape{height, b.shape().back(), b.shape()[stacked]};
  const kernels::PackedLayout layout(
      *kernels::SelectMicrokernel(planner.options().precision, shape).microkernel, shape.depth,
      shape.columns);
  const kernels::Gemm gemm(layout, height);
  const int64_t all_rows = output.layout.elements() / layout.columns();

  const auto run = [=](const Frame& frame, Part part) {
    const Range rows = part.Of(all_rows);
    for (int64_t row = rows.begin; row < rows.end; row = (row / height + 1) * height) {
      const int64_t matrix = row / height;
      const Ints& strides = b.layout.strides;
      kernels::PackMatrix(
          layout,
          {frame.AnyData(b) + b.layout.OffsetOf(matrix, stacked), strides[stacked], strides.back()},
          frame.scratch);
      gemm.Multiply(
          {.a = {frame.AnyData(a) + a.layout.OffsetOf(row, stacked + 1), a.layout.strides[stacked]},
           .b = frame.scratch,
           .c = {frame.AnyData(output) + row * layout.columns(), layout.columns()},
           .rows = std::min(rows.end, (matrix + 1) * height) - row,
           .columns = {0, layout.columns()},
           .b_is_cached = true},
          frame.scratch + layout.bytes());
    }
  };
  planner.Emit({ImplementationOf(layout.kernel(), "pack+"),
                {a, b},
                output,
                run,
                layout.bytes() + gemm.scratch_bytes()});
}

// The output's shape with the axes of size 1 that vector operands leave out.
Shape StackedShape(Shape output, const Shape& a, const Shape& b) {
  if (b.size() == 1) output.push_back(1);
  if (a.size() == 1) output.insert(output.end() - 1, 1);
  return output;
}

View PlanMatMul(Planner& planner) {
  const View a = planner.Input(kSource);
  const View b = planner.Input(kWeights);
  if (b.layout.rank() == 2) return PlanLinear(planner);

  const Shape shape = StackedShape(planner.shape(), a.shape(), b.shape());
  const auto with_rank = [&](const View& view, Shape matrices) {
    matrices.insert(matrices.begin(), shape.size() - matrices.size(), 1);
    return view.With(view.layout.Reshaped(matrices).value());
  };
  const auto [left, right] = AsMatrices(a.shape(), b.shape());
  const View output = planner.Allocate(planner.dtype(), Layout::Dense(shape));
  if (!planner.options().uses_onednn) {
    EmitBatched(planner, with_rank(a, left), with_rank(b, right), output);
  } else {
    EmitBatchedOnOneDnn(planner, with_rank(a, left), with_rank(b, right), output);
  }
  return output.With(Layout::Dense(planner.shape()));
}

Array InterpretMatMul(const Reference& reference) {
  const Array& a = reference.Input(kSource);
  const Array& b = reference.Input(kWeights);
  const auto [left, right] = AsMatrices(a.shape, b.shape);
  const Shape shape = StackedShape(reference.shape(), a.shape, b.shape);
  const int64_t depth = left.back();
  const int64_t columns = right.back();
  // The number of the operand's row, or matrix, that each output row reads.
  const Shape rows(shape.begin(), shape.end() - 1);
  const auto numbered = [&](const Shape& operand) {
    double next = 0;
    const Array numbers = Array::Tabulate(operand, [&](const Index&) { return next++; });
    return Array::Tabulate(rows, [&](const Index& at) { return numbers.At(at); }).values;
  };
  Shape matrices(right.begin(), right.end() - 1);
  matrices.back() = 1;
  const std::vector<double> row_of = numbered({left.begin(), left.end() - 1});
  const std::vector<double> matrix_of = numbered(matrices);

  Array product{reference.shape(), std::vector<double>(Elements(shape))};
  // With the depth outermost, each row of a large b is fetched from memory once.
  for (int64_t k = 0; k < depth; ++k) {
    for (size_t row = 0; row < row_of.size(); ++row) {
      const double factor = a.values[static_cast<int64_t>(row_of[row]) * depth + k];
      const double* from =
          b.values.data() + (static_cast<int64_t>(matrix_of[row]) * depth + k) * columns;
      double* to = product.values.data() + row * columns;
      for (int64_t column = 0; column < columns; ++column) to[column] += factor * from[column];
    }
  }
  return product;
}

}  // namespace

const Op kMatMul{"MatMul",
                 InferMatMul,
                 PlanMatMul,
                 InterpretMatMul,
                 CountFlops,
                 PackingOf,
                 {ForFirstInput<Bf16Input::kHarmless>, true}};

}  // namespace nightbench::engine
