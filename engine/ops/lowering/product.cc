#include "engine/ops/lowering/product.h"

#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"
#include "kernels/base/cpu.h"
#include "kernels/image/patches.h"
#include "kernels/prepared/method.h"
#include "kernels/prepared/scale.h"
#include "kernels/rows/elementwise.h"

namespace nightbench::engine {
namespace {

using kernels::Activation;
using kernels::kTileRows;
using kernels::Method;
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
        layout_(PackedLayoutOf(
            planner.node(), channels_ * (operands.window ? operands.window->taps() : 1),
            operands.output.shape()[1] / operands.groups, planner.options().bf16 != Bf16::kOff)),
        live_depth_(LiveDepth()),
        grid_({rows_, kTileRows},
              {operands.groups * layout_.padded_columns(), layout_.panel_columns()},
              planner.options().threads),
        method_(MethodOf({0, planner.options().threads})),
        transforms_((scale_ || input_clamp_.clamps() || layout_.bf16()) && !method_transforms()),
        staged_stride_(RoundUp(layout_.depth() + kernels::VectorLanes(), 16)),
        chunk_rows_(ChunkRows()) {}

  Step AsStep() const {
    const std::string product = method_.Name();
    return {HighwayImplementation(operands_.window ? "patches+" + product : product),
            {operands_.source, weights_, bias_, scale_, shift_, operands_.residual},
            operands_.output,
            *this,
            staged_bytes() + method_.ScratchBytes()};
  }

  void operator()(const Frame& frame, Part part) const {
    const Range rows = grid_.RowsOf(part);
    const Range all_columns = grid_.ColumnsOf(part);
    const int64_t padded = layout_.padded_columns();
    const int64_t chunks = kernels::CeilDiv(rows.size(), chunk_rows_);
    for (int64_t index = 0; index < chunks; ++index) {
      const Range chunk = Part{index, chunks}.Of(rows.size(), method_.tile_rows());
      for (int64_t group = all_columns.begin / padded; group * padded < all_columns.end; ++group) {
        const Range columns{std::max<int64_t>(0, all_columns.begin - group * padded),
                            std::min(layout_.columns(), all_columns.end - group * padded)};
        Multiply(frame, {rows.begin + chunk.begin, rows.begin + chunk.end}, group, columns,
                 index > 0 && weights_fit());
      }
    }
  }

 private:
  // A method that copies the source anyway can transform it, if all rows get the same scale.
  bool method_transforms() const {
    return method_.prepares && (!scale_ || scale_.layout.elements() == channels_);
  }

  kernels::Affine AffineOf(const Frame& frame, int64_t sample) const {
    return {.scale = scale_ ? frame.Data(scale_) + sample * channels_ % scale_.layout.elements()
                            : nullptr,
            .shift = frame.Data(shift_),
            .low = input_clamp_.low,
            .high = input_clamp_.high,
            .round_to_bf16 = layout_.bf16()};
  }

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

  bool weights_fit() const { return layout_.bytes() <= kernels::CacheBytes() / 2; }

  int64_t staged_bytes() const {
    return stages() ? chunk_rows_ * staged_stride_ * int64_t{sizeof(float)} : 0;
  }

  // Staged rows stay in the first-level cache if the weights are read in place and fit in the
  // second. Otherwise each chunk streams or prepares all the weights again, so it has to be long.
  int64_t ChunkRows() const {
    const int64_t tile = method_.tile_rows();
    if (!stages()) return RoundUp(rows_, tile);
    int64_t rows = (weights_fit() ? 4 << 10 : 3 << 20) / staged_stride_;
    if (weights_fit() && method_.prepares) rows = method_.strassen ? 400 : 60;
    return RoundUp(std::min(rows_, std::max(rows, 2 * tile)), tile);
  }

  // For the size of one thread's product.
  Method MethodOf(Part part) const {
    return Method::For(layout_, grid_.RowsOf(part).size(),
                       std::min(layout_.columns(), grid_.ColumnsOf(part).size()));
  }

  void Multiply(const Frame& frame, Range rows, int64_t group, Range columns,
                bool weights_are_cached) const {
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
        .activation = activation_,
        .a_affine = method_transforms() ? AffineOf(frame, 0) : kernels::Affine{},
        .b_is_cached = weights_are_cached};
    method_.Multiply(layout_, product, frame.scratch + staged_bytes());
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
        kernels::ApplyAffine(AffineOf(frame, sample), operands_.window ? to : source.From(row), to,
                             count, layout_.depth());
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
  Method method_;
  bool transforms_;
  int64_t staged_stride_;
  int64_t chunk_rows_;
};

}  // namespace

PackedLayout PackedLayoutOf(const Node& node, int64_t depth, int64_t columns, bool bf16) {
  return {depth, columns, bf16, node.attributes.contains(kScaledWeights)};
}

Packing ProductPacking(const Node& node, const Layout& weights, int64_t groups, bool bf16) {
  const int64_t all_columns = weights.shape.back();
  const PackedLayout layout =
      PackedLayoutOf(node, weights.elements() / all_columns, all_columns / groups, bf16);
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
  return {groups * layout.bytes(), [=](const float* data, std::byte* packed) {
            pack(data, packed);
            for (int64_t group = 0; group < groups; ++group)
              kernels::ScaleMatrix(layout, packed + group * layout.bytes());
          }};
}

void EmitProduct(Planner& planner, const ProductOperands& operands) {
  planner.Emit(ProductStep(planner, operands).AsStep());
}

}  // namespace nightbench::engine
