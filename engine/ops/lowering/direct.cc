#include "engine/ops/lowering/direct.h"

#include "engine/ops/ops.h"
#include "kernels/base/cpu.h"
#include "kernels/gemm/gemm.h"
#include "kernels/image/patches.h"

namespace nightbench::engine {
namespace {

using kernels::CeilDiv;

class DirectStep {
 public:
  DirectStep(Planner& planner, const ProductOperands& operands)
      : operands_(operands),
        window_(*operands.window),
        weights_(planner.PackedInput(kWeights)),
        bias_(planner.DenseInput(kBias)),
        activation_(planner.node().Get<kernels::Activation>(kActivation)),
        channels_(operands.source.shape()[1] / operands.groups),
        gemm_(
            PackedLayoutOf(planner.node(), planner.options().precision, channels_ * window_.taps(),
                           operands.output.shape()[1] / operands.groups),
            operands.output.shape()[0]),
        grid_({operands.output.shape()[0], window_.x.out}, {operands.groups, 1},
              planner.options().threads),
        padded_{Padded(window_.y), Padded(window_.x)},
        band_rows_(BandRows()) {
    operands_.source = planner.StoredAs(operands.source, DTypeOf(kernel().operands));
  }

  Step AsStep() const {
    return {ImplementationOf(kernel(), "direct+"),
            {operands_.source, weights_, bias_, operands_.residual},
            operands_.output,
            *this,
            gemm_.scratch_bytes() + InputsUnder({0, band_rows_}).size() * padded_row_bytes() +
                kernels::kLineBytes};
  }

  void operator()(const Frame& frame, Part part) const {
    const Range pixels = grid_.RowsOf(part);
    const Range groups = grid_.ColumnsOf(part);
    const int64_t height = window_.y.out;
    for (int64_t row = pixels.begin / window_.x.out, end = pixels.end / window_.x.out; row < end;) {
      const int64_t sample = row / height;
      const Range band{row % height,
                       std::min({height, row % height + band_rows_, end - sample * height})};
      for (int64_t group = groups.begin; group < groups.end; ++group)
        Convolve(frame, sample, band, group);
      row += band.size();
    }
  }

 private:
  const kernels::Microkernel& kernel() const { return gemm_.layout().kernel(); }

  // A window of one tap, whose outputs are all the inputs and padding that this one meets.
  static kernels::WindowAxis Padded(const kernels::WindowAxis& axis) {
    return {.in = axis.in,
            .out = (axis.out - 1) * axis.stride + axis.span(),
            .pad_before = axis.pad_before};
  }

  int64_t padded_row_bytes() const {
    return padded_.x.out * channels_ * BytesOf(kernel().operands);
  }

  // In rows of the padded image.
  Range InputsUnder(Range rows) const {
    return {rows.begin * window_.y.stride, (rows.end - 1) * window_.y.stride + window_.y.span()};
  }

  // All groups of a band's input stay in the second-level cache, beside its output.
  int64_t BandRows() const {
    const int64_t bytes =
        padded_row_bytes() * window_.y.stride * std::max<int64_t>(operands_.groups, 2);
    const int64_t fitting = std::max<int64_t>(4, kernels::CacheBytes() / 4 / bytes);
    return CeilDiv(window_.y.out, CeilDiv(window_.y.out, fitting));
  }

  void Convolve(const Frame& frame, int64_t sample, Range band, int64_t group) const {
    const auto& [y, x] = window_;
    const kernels::InputRows source =
        frame.AnyRows(operands_.source).From(sample * y.in * x.in, group * channels_);
    const kernels::OutputRows padded{{frame.scratch + gemm_.scratch_bytes(), kernel().operands},
                                     channels_};
    const Range inputs = InputsUnder(band);
    kernels::GatherPatches(padded_, {source.data, x.in * source.stride, source.stride}, channels_,
                           {inputs.begin * padded_.x.out, inputs.end * padded_.x.out}, padded);

    const int64_t first = group * gemm_.layout().columns();
    const int64_t row_stride = padded_.x.out * channels_;
    const kernels::Epilogue epilogue = EpilogueAt(frame, bias_, operands_.residual, activation_);
    // One block of the product takes whole rows of the output, or a part of one.
    const int64_t together = std::max<int64_t>(1, gemm_.block_rows() / x.out);
    for (int64_t row = band.begin; row < band.end; row += together) {
      const int64_t pixel = (sample * y.out + row) * x.out;
      gemm_.MultiplyPrepared(
          {.a = {padded.data + (row - band.begin) * y.stride * row_stride, x.stride * channels_},
           .b = frame.Data<std::byte>(weights_) + group * gemm_.layout().bytes(),
           .c = frame.AnyRows(operands_.output).From(pixel, first),
           .rows = std::min(together, band.end - row) * x.out,
           .columns = {0, gemm_.layout().columns()},
           .epilogue = epilogue.From(pixel, first),
           .b_is_cached = row > band.begin,
           .patches = {y.kernel, y.dilation * row_stride, x.out, y.stride * row_stride}},
          frame.scratch);
    }
  }

  ProductOperands operands_;
  kernels::Window window_;
  View weights_;
  View bias_;
  kernels::Activation activation_;
  int64_t channels_;
  kernels::Gemm gemm_;
  Grid grid_;
  kernels::Window padded_;
  int64_t band_rows_;
};

}  // namespace

void EmitDirect(Planner& planner, const ProductOperands& operands) {
  planner.Emit(DirectStep(planner, operands).AsStep());
}

}  // namespace nightbench::engine
