#include "engine/ops/lowering/product.h"

#include <fmt/format.h>

#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"
#include "kernels/base/cpu.h"
#include "kernels/gemm/strassen.h"
#include "kernels/image/patches.h"
#include "kernels/rows/elementwise.h"

namespace nightbench::engine {
namespace {

using kernels::Activation;
using kernels::kTileRows;
using kernels::PackedLayout;
using kernels::RoundUp;
using kernels::Rows;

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
        layout_(channels_ * (operands.window ? operands.window->taps() : 1),
                operands.output.shape()[1] / operands.groups, planner.options().bf16 != Bf16::kOff),
        live_depth_(LiveDepth()),
        grid_({rows_, kTileRows},
              {operands.groups * layout_.padded_columns(), layout_.panel_columns()},
              planner.options().threads),
        transforms_(scale_ || input_clamp_.clamps() || layout_.bf16()),
        staged_stride_(RoundUp(layout_.depth() + kernels::VectorLanes(), 16)),
        chunk_rows_(ChunkRows()),
        strassen_levels_(StrassenLevels(planner.options().threads)) {}

  Step AsStep() const {
    const std::string product =
        strassen_levels_ > 0 ? fmt::format("strassen{}", strassen_levels_) : "gemm";
    return {HighwayImplementation(operands_.window ? "patches+" + product : product),
            {operands_.source, weights_, bias_, scale_, shift_, operands_.residual},
            operands_.output,
            *this,
            staged_bytes() + (strassen_levels_ > 0 ? kernels::StrassenScratchBytes() : 0)};
  }

  void operator()(const Frame& frame, Part part) const {
    const Range rows = grid_.RowsOf(part);
    const Range all_columns = grid_.ColumnsOf(part);
    const int64_t padded = layout_.padded_columns();
    const int64_t chunks = kernels::CeilDiv(rows.size(), chunk_rows_);
    for (int64_t index = 0; index < chunks; ++index) {
      const Range chunk = Part{index, chunks}.Of(rows.size(), kTileRows);
      for (int64_t group = all_columns.begin / padded; group * padded < all_columns.end; ++group) {
        const Range columns{std::max<int64_t>(0, all_columns.begin - group * padded),
                            std::min(layout_.columns(), all_columns.end - group * padded)};
        Multiply(frame, {rows.begin + chunk.begin, rows.begin + chunk.end}, group, columns);
      }
    }
  }

 private:
  // Whether rows of the source pass through scratch memory on their way to the product.
  bool stages() const { return operands_.window || transforms_; }

  // On an image that is smaller than the kernel, the first and last taps meet only padding.
  Range LiveDepth() const {
    if (!operands_.window) return {0, layout_.depth()};
    const Range y = operands_.window->y.LiveTaps();
    const Range x = operands_.window->x.LiveTaps();
    const int64_t width = operands_.window->x.kernel;
    if (y.empty() || x.empty()) return {0, layout_.depth()};
    return {(y.begin * width + x.begin) * channels_, ((y.end - 1) * width + x.end) * channels_};
  }

  int64_t staged_bytes() const {
    return stages() ? chunk_rows_ * staged_stride_ * int64_t{sizeof(float)} : 0;
  }

  // Staged rows stay in the first-level cache if the weights fit in the second. Otherwise each
  // chunk streams all the weights again, so it has to be long.
  int64_t ChunkRows() const {
    if (!stages()) return RoundUp(rows_, kTileRows);
    const bool weights_fit = layout_.bytes() <= kernels::CacheBytes() / 2;
    const int64_t floats = weights_fit ? 4 << 10 : 3 << 20;
    return RoundUp(std::min(rows_, std::max(floats / staged_stride_, 2 * kTileRows)), kTileRows);
  }

  // For the size of one thread's product.
  int StrassenLevels(int threads) const {
    const View& residual = operands_.residual;
    if (residual && residual.shape() != operands_.output.shape()) return 0;
    if (live_depth_.size() < layout_.depth()) return 0;
    const Part first{0, threads};
    return kernels::StrassenLevels(std::min(chunk_rows_, grid_.RowsOf(first).size()),
                                   std::min(layout_.columns(), grid_.ColumnsOf(first).size()),
                                   layout_.depth());
  }

  void Multiply(const Frame& frame, Range rows, int64_t group, Range columns) const {
    const int64_t first = group * layout_.columns();
    const View& residual = operands_.residual;
    const kernels::Product product{
        .a = Stage(frame, rows, group),
        .b = frame.Data<std::byte>(weights_) + group * layout_.bytes(),
        .c = frame.Rows(operands_.output).From(rows.begin, first + columns.begin),
        .rows = rows.size(),
        .columns = columns,
        .depth = live_depth_.end,
        .first_depth = live_depth_.begin,
        .bias = bias_ ? frame.Data(bias_) + first : nullptr,
        .addend = frame.Rows(residual).From(rows.begin, first),
        .addend_columns = residual ? residual.shape()[1] - first : 0,
        .activation = activation_};
    if (strassen_levels_ > 0) {
      kernels::Strassen(layout_, product, strassen_levels_, frame.scratch + staged_bytes());
    } else {
      kernels::Gemm(layout_, product);
    }
  }

  Rows<const float> Stage(const Frame& frame, Range rows, int64_t group) const {
    const Rows<const float> source = frame.Rows(operands_.source).From(0, group * channels_);
    if (!stages()) return source.From(rows.begin);
    const Rows<float> staged{reinterpret_cast<float*>(frame.scratch), staged_stride_};
    const int64_t sample_rows = rows_ / operands_.samples;
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t sample = row / sample_rows;
      const int64_t count = std::min(rows.end, (sample + 1) * sample_rows) - row;
      const Rows<float> to = staged.From(row - rows.begin);
      if (const auto& window = operands_.window) {
        const kernels::Image<const float> image{source[sample * window->y.in * window->x.in],
                                                window->x.in * source.stride, source.stride};
        const int64_t pixel = row - sample * sample_rows;
        kernels::GatherPatches(*window, image, channels_, {pixel, pixel + count}, to);
      }
      if (transforms_) {
        kernels::ApplyAffine(
            {.scale = scale_ ? frame.Data(scale_) + sample * channels_ % scale_.layout.elements()
                             : nullptr,
             .shift = frame.Data(shift_),
             .low = input_clamp_.low,
             .high = input_clamp_.high,
             .round_to_bf16 = layout_.bf16()},
            operands_.window ? to : source.From(row), to, count, layout_.depth());
      }
      row += count;
    }
    return staged;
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
  PackedLayout layout_;
  Range live_depth_;
  Grid grid_;
  bool transforms_;
  int64_t staged_stride_;
  int64_t chunk_rows_;
  int strassen_levels_;
};

}  // namespace

Packing ProductPacking(const Layout& weights, int64_t groups, bool bf16) {
  const int64_t all_columns = weights.shape.back();
  const PackedLayout layout(weights.elements() / all_columns, all_columns / groups, bf16);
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
