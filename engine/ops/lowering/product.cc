#include "engine/ops/lowering/product.h"

#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"
#include "kernels/gemm/gemm.h"
#include "kernels/gemm/select.h"
#include "kernels/image/patches.h"

namespace nightbench::engine {
namespace {

using kernels::Activation;
using kernels::PackedLayout;

class ProductStep {
 public:
  ProductStep(Planner& planner, const ProductOperands& operands)
      : operands_(operands),
        weights_(planner.PackedInput(kWeights)),
        bias_(planner.DenseInput(kBias)),
        scale_(planner.DenseInput(kInputScale)),
        shift_(planner.DenseInput(kInputShift)),
        activation_(planner.node().Get<Activation>(kActivation)),
        input_clamp_(planner.node().Get<Activation>(kInputActivation)),
        channels_(operands.source.shape()[1] / operands.groups),
        rows_(operands.output.shape()[0]),
        gemm_(PackedLayoutOf(planner.node(), planner.options().precision,
                             channels_ * (operands.window ? operands.window->taps() : 1),
                             operands.output.shape()[1] / operands.groups),
              rows_),
        grid_({rows_, 1}, {operands.groups * layout().padded_columns(), layout().panel_columns()},
              planner.options().threads) {
    // Converting the image costs less than converting its patches.
    if (operands.window)
      operands_.source = planner.StoredAs(operands.source, DTypeOf(layout().kernel().operands));
  }

  Step AsStep() const {
    return {ImplementationOf(layout().kernel(), operands_.window ? "patches+" : ""),
            {operands_.source, weights_, bias_, scale_, shift_, operands_.residual},
            operands_.output,
            *this,
            gemm_.scratch_bytes()};
  }

  void operator()(const Frame& frame, Part part) const {
    const Range rows = grid_.RowsOf(part);
    const Range all_columns = grid_.ColumnsOf(part);
    const int64_t padded = layout().padded_columns();
    // A gate is one sample's own. Groups take turns on a few rows, which then stay in the cache.
    const bool is_gated = scale_ && scale_.layout.elements() > channels_;
    const int64_t chunk = is_gated               ? sample_rows()
                          : operands_.groups > 1 ? gemm_.block_rows()
                                                 : rows_;
    for (int64_t row = rows.begin; row < rows.end;) {
      const Range some{row, std::min(rows.end, (row / chunk + 1) * chunk)};
      for (int64_t group = all_columns.begin / padded; group * padded < all_columns.end; ++group) {
        const Range columns{std::max<int64_t>(0, all_columns.begin - group * padded),
                            std::min(layout().columns(), all_columns.end - group * padded)};
        Multiply(frame, some, group, columns);
      }
      row = some.end;
    }
  }

 private:
  const PackedLayout& layout() const { return gemm_.layout(); }
  int64_t sample_rows() const { return rows_ / operands_.samples; }

  kernels::Affine AffineOf(const Frame& frame, int64_t sample) const {
    return {.scale = scale_ ? frame.Data(scale_) + sample * channels_ % scale_.layout.elements()
                            : nullptr,
            .shift = frame.Data(shift_),
            .low = input_clamp_.low,
            .high = input_clamp_.high};
  }

  Range LiveDepth() const {
    const Range taps = operands_.window ? operands_.window->LiveTaps() : Range{};
    return {taps.begin * channels_, taps.end * channels_};
  }

  void Multiply(const Frame& frame, Range rows, int64_t group, Range columns) const {
    const int64_t first = group * layout().columns();
    const kernels::InputRows source = frame.AnyRows(operands_.source).From(0, group * channels_);
    kernels::Product product{
        .a = {},
        .b = frame.Data<std::byte>(weights_) + group * layout().bytes(),
        .c = frame.AnyRows(operands_.output).From(rows.begin, first + columns.begin),
        .rows = rows.size(),
        .columns = columns,
        .epilogue =
            EpilogueAt(frame, bias_, operands_.residual, activation_).From(rows.begin, first),
        .live_depth = LiveDepth()};
    if (!operands_.window) {
      product.a = source.From(rows.begin);
      return gemm_.Multiply(product, frame.scratch, AffineOf(frame, rows.begin / sample_rows()));
    }
    gemm_.Multiply(product, frame.scratch, [&](Range block, kernels::OutputRows to) {
      GatherPatches(source, {rows.begin + block.begin, rows.begin + block.end}, to);
    });
  }

  void GatherPatches(kernels::InputRows source, Range rows, kernels::OutputRows to) const {
    const auto& [y, x] = *operands_.window;
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t sample = row / sample_rows();
      const int64_t count = std::min(rows.end, (sample + 1) * sample_rows()) - row;
      const int64_t pixel = row - sample * sample_rows();
      kernels::GatherPatches(*operands_.window,
                             {source[sample * y.in * x.in], x.in * source.stride, source.stride},
                             channels_, {pixel, pixel + count}, to.From(row - rows.begin));
      row += count;
    }
  }

  ProductOperands operands_;
  View weights_;
  View bias_;
  View scale_;
  View shift_;
  Activation activation_;
  Activation input_clamp_;
  int64_t channels_;
  int64_t rows_;
  kernels::Gemm gemm_;
  Grid grid_;
};

}  // namespace

PackedLayout PackedLayoutOf(const Node& node, Precision precision, int64_t depth, int64_t columns) {
  // Weights that were computed while planning serve every number of rows.
  constexpr int64_t kTypicalRows = 64;
  const auto name = node.Get<std::string>(kMicrokernel);
  return {name.empty()
              ? *kernels::SelectMicrokernel(precision, {kTypicalRows, columns, depth}).microkernel
              : kernels::MicrokernelNamed(name),
          depth, columns};
}

kernels::Epilogue EpilogueAt(const Frame& frame, const View& bias, const View& residual,
                             const Activation& activation) {
  return {frame.Data(bias), frame.AnyRows(residual), residual ? residual.shape()[1] : 0,
          activation};
}

std::string ImplementationOf(const kernels::Microkernel& kernel, std::string_view before,
                             std::string_view after) {
  return HighwayImplementation(std::string(before).append(kernel.name).append(after));
}

Packing ProductPacking(const Node& node, const Layout& weights, int64_t groups,
                       Precision precision) {
  const int64_t all_columns = weights.shape.back();
  const PackedLayout layout =
      PackedLayoutOf(node, precision, weights.elements() / all_columns, all_columns / groups);
  const auto pack = [=](const float* data, std::byte* packed) {
    const int64_t column_stride = weights.strides.back();
    const std::optional<Layout> matrix = weights.Reshaped({layout.depth(), all_columns});
    if (matrix) {
      for (int64_t group = 0; group < groups; ++group) {
        kernels::PackMatrix(
            layout,
            {data + group * layout.columns() * column_stride, matrix->strides[0], column_stride},
            packed + group * layout.bytes());
      }
      return;
    }
    // No one stride steps through the depth, so each group is first gathered into a matrix.
    Ints offsets(layout.depth());
    for (int64_t k = 0; k < layout.depth(); ++k)
      offsets[k] = weights.OffsetOf(k, weights.rank() - 1);
    const Tensor gathered = Tensor::Allocate(DType::kFloat32, {layout.columns(), layout.depth()});
    for (int64_t group = 0; group < groups; ++group) {
      float* to = gathered.data<float>();
      for (int64_t column = 0; column < layout.columns(); ++column, data += column_stride) {
        for (const int64_t offset : offsets) *to++ = data[offset];
      }
      kernels::PackMatrix(layout, {gathered.data<float>(), 1, layout.depth()},
                          packed + group * layout.bytes());
    }
  };
  return {groups * layout.bytes(), pack};
}

void EmitProduct(Planner& planner, const ProductOperands& operands) {
  planner.Emit(ProductStep(planner, operands).AsStep());
}

}  // namespace nightbench::engine
