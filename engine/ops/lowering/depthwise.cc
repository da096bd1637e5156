#include "engine/ops/lowering/depthwise.h"

#include "engine/ops/lowering/product.h"
#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"
#include "kernels/base/cpu.h"
#include "kernels/gemm/gemm.h"
#include "kernels/image/depthwise.h"
#include "kernels/rows/copy.h"

namespace nightbench::engine {
namespace {

using kernels::Activation;
using kernels::CeilDiv;
using kernels::InputRows;
using kernels::OutputRows;
using kernels::RoundUp;
using kernels::Rows;

constexpr int64_t kFloatBytes = sizeof(float);

int64_t TapStride(int64_t channels) { return RoundUp(channels, 16); }

// Works through a block of channels from the top of the image down. Where the input must first be
// expanded, clamped or converted, that happens a band of rows at a time, into a ring that stays in
// cache.
class DepthwiseStep {
 public:
  DepthwiseStep(Planner& planner, const kernels::Window& window, const View& source,
                const View& output)
      : window_(window),
        source_(source),
        weights_(planner.PackedInput(kWeights)),
        bias_(planner.DenseInput(kBias)),
        output_(output),
        expand_weights_(planner.node().has(kExpandWeights) ? planner.PackedInput(kExpandWeights)
                                                           : View{}),
        expand_bias_(planner.DenseInput(kExpandBias)),
        expand_activation_(planner.node().Get<Activation>(kExpandActivation)),
        input_affine_(InputAffine(planner, source)),
        activation_(planner.node().Get<Activation>(kActivation)),
        channels_(output.shape()[1]),
        band_rows_(BandRows()),
        ring_rows_(std::min(window.y.in, RoundUp(window.y.span() - 1, band_rows_) + band_rows_)),
        expansion_(PackedLayoutOf(planner.node(), planner.options().precision, source.shape()[1],
                                  channels_),
                   band_rows_ * window.x.in),
        grid_({output.shape()[0], window.x.out}, {channels_, panel_columns()},
              planner.options().threads),
        block_channels_(BlockChannels()),
        prepares_(expand_weights_ && !expansion_.TakesInPlace({{nullptr, ElementOf(source.dtype)},
                                                               source.layout.strides[0]})) {}

  Step AsStep() const {
    return {expand_weights_ ? ImplementationOf(expansion_.layout().kernel(), "", "+depthwise")
                            : HighwayImplementation("depthwise"),
            {source_, expand_weights_, expand_bias_, weights_, bias_},
            output_,
            *this,
            ring_bytes() + row_bytes() + prepared_bytes() +
                (expand_weights_ ? expansion_.scratch_bytes() : 0)};
  }

  void operator()(const Frame& frame, Part part) const {
    const Range pixels = grid_.RowsOf(part);
    const Range channels = grid_.ColumnsOf(part);
    const int64_t height = window_.y.out;
    const int64_t end = pixels.end / window_.x.out;
    const int64_t blocks = CeilDiv(channels.size(), block_channels_);
    for (int64_t row = pixels.begin / window_.x.out; row < end; row = (row / height + 1) * height) {
      const int64_t sample = row / height;
      const Range rows{row % height, std::min(height, end - sample * height)};
      for (int64_t index = 0; index < blocks; ++index) {
        const Range block = Part{index, blocks}.Of(channels.size(), panel_columns());
        Convolve(
            frame,
            {sample, rows, {channels.begin + block.begin, channels.begin + block.end}, index == 0});
      }
    }
  }

 private:
  struct Block {
    int64_t sample;
    Range rows;
    Range channels;
    bool is_first;  // Of those with these rows.
  };

  static kernels::Affine InputAffine(const Planner& planner, const View& source) {
    const auto clamp = planner.node().Get<Activation>(kInputActivation);
    const bool is_rounded = source.dtype == DType::kBf16;
    return {.low = clamp.low,
            .high = clamp.high,
            .rounding = is_rounded ? Precision::kFp32 : planner.options().precision};
  }

  int64_t panel_columns() const { return expansion_.layout().panel_columns(); }

  // Enough for a product to work in whole tiles, and for output rows to share their inputs.
  int64_t BandRows() const {
    constexpr int64_t kBandPixels = 112;
    constexpr int64_t kLeastRows = 3;
    const int64_t least = std::max(kLeastRows, CeilDiv(kBandPixels, window_.x.in));
    return CeilDiv(window_.y.in, CeilDiv(window_.y.in, least));
  }

  bool uses_ring() const {
    return expand_weights_ || source_.dtype != DType::kFloat32 || !input_affine_.is_identity();
  }
  // For a function, or for fewer channels than a vector has.
  bool waits() const {
    return activation_.function != Activation::Function::kNone || channels_ < lanes();
  }
  int64_t lanes() const { return expansion_.layout().kernel().lanes; }

  // Scratch memory holds the ring, output rows that wait for their last step, the expansion's left
  // operand, and the expansion's own scratch.
  int64_t ring_bytes() const {
    return uses_ring() ? RoundUp(ring_rows_ * window_.x.in * block_channels_ * kFloatBytes, 64) : 0;
  }
  int64_t row_bytes() const {
    return waits() ? RoundUp(band_rows_ * window_.x.out * block_channels_ * kFloatBytes, 64) : 0;
  }
  // Only a band, unless later blocks of channels need it again.
  int64_t prepared_rows() const { return block_channels_ < channels_ ? window_.y.in : band_rows_; }
  int64_t prepared_bytes() const {
    return prepares_ ? prepared_rows() * window_.x.in * StrideBytes(expansion_.Left(nullptr)) : 0;
  }

  // The ring and the expansion's weights share a part of the second-level cache.
  int64_t BlockChannels() const {
    const kernels::PackedLayout& layout = expansion_.layout();
    if (!uses_ring()) return layout.padded_columns();
    const int64_t channel_bytes = ring_rows_ * window_.x.in * kFloatBytes +
                                  (expand_weights_ ? layout.panel_bytes() / panel_columns() : 0);
    const int64_t fitting = kernels::CacheBytes() / 3 / channel_bytes;
    const int64_t blocks = CeilDiv(channels_, std::max<int64_t>(fitting, 1));
    return RoundUp(CeilDiv(channels_, blocks), panel_columns());
  }

  void Convolve(const Frame& frame, const Block& block) const {
    const auto& [y, x] = window_;
    const InputRows image = frame.AnyRows(source_).From(block.sample * y.in * x.in);
    const Range channels = block.channels;
    // Whole vectors cost less than a ragged end.
    const int64_t width = RoundUp(channels.size(), lanes());
    const Rows<float> ring{reinterpret_cast<float*>(frame.scratch), width};
    const Rows<float> waiting{reinterpret_cast<float*>(frame.scratch + ring_bytes()), width};
    const Range needed{std::max<int64_t>(0, y.InputAt(block.rows.begin, 0)),
                       std::min(y.in, y.InputAt(block.rows.end - 1, y.kernel - 1) + 1)};
    std::vector<const float*> input_rows(y.in);
    const auto convolve = [&](Range rows) {
      const OutputRows output =
          frame.AnyRows(output_).From((block.sample * y.out + rows.begin) * x.out, channels.begin);
      kernels::Depthwise(window_,
                         {.rows = rows,
                          .input_rows = input_rows.data(),
                          .input_pixel_stride = uses_ring() ? ring.stride : image.stride,
                          .weights = {frame.Data(weights_) + channels.begin, TapStride(channels_)},
                          .bias = bias_ ? frame.Data(bias_) + channels.begin : nullptr,
                          .output = waits() ? waiting : output,
                          .channels = waits() ? width : channels.size(),
                          .activation = waits() ? Activation{} : activation_});
      if (waits())
        kernels::Activate(activation_, waiting, output, rows.size() * x.out, channels.size());
    };

    int64_t ready = needed.begin;
    for (int64_t row = block.rows.begin, place = 0; row < block.rows.end;) {
      const Range band{ready, std::max(ready, std::min(ready + band_rows_, needed.end))};
      const Rows<float> to = ring.From(place * x.in);
      for (; ready < band.end; ++ready) {
        input_rows[ready] = uses_ring() ? to[(ready - band.begin) * x.in]
                                        : image[ready * x.in].As<float>() + channels.begin;
      }
      if (expand_weights_) {
        Expand(frame, block, image, band, band.begin - needed.begin, to);
      } else if (uses_ring()) {
        kernels::ApplyAffine(input_affine_, image.From(band.begin * x.in, channels.begin), to,
                             band.size() * x.in, width);
      }
      place = place + band_rows_ < ring_rows_ ? place + band_rows_ : 0;

      const auto has_inputs = [&](int64_t output) {
        return output < block.rows.end &&
               (ready >= needed.end || y.InputAt(output, y.kernel - 1) < ready);
      };
      while (has_inputs(row)) {
        const int64_t first = row;
        while (has_inputs(row) && row - first < band_rows_) ++row;
        convolve({first, row});
      }
    }
  }

  // `done` rows of the image came before this band.
  void Expand(const Frame& frame, const Block& block, InputRows image, Range band, int64_t done,
              Rows<float> to) const {
    std::byte* const prepared = frame.scratch + ring_bytes() + row_bytes();
    kernels::Product product{.a = image.From(band.begin * window_.x.in),
                             .b = frame.Data<std::byte>(expand_weights_),
                             .c = to,
                             .rows = band.size() * window_.x.in,
                             .columns = {block.channels.begin, block.channels.begin + to.stride},
                             .epilogue = EpilogueAt(frame, expand_bias_, {}, expand_activation_),
                             .b_is_cached = done > 0};
    if (prepares_) {
      const OutputRows left = expansion_.Left(prepared).From(done % prepared_rows() * window_.x.in);
      if (block.is_first) expansion_.PrepareLeft(product.b, product.a, {}, left, product.rows);
      product.a = left;
    }
    expansion_.MultiplyPrepared(product, prepared + prepared_bytes());
  }

  kernels::Window window_;
  View source_;
  View weights_;
  View bias_;
  View output_;
  View expand_weights_;
  View expand_bias_;
  Activation expand_activation_;
  kernels::Affine input_affine_;
  Activation activation_;
  int64_t channels_;
  int64_t band_rows_;
  int64_t ring_rows_;
  kernels::Gemm expansion_;  // Without an expansion, only the width of its panels is used.
  Grid grid_;
  int64_t block_channels_;
  bool prepares_;
};

}  // namespace

// A row of channels for each tap. They are too few for bf16 storage to pay, so they are only
// rounded.
Packing DepthwisePacking(const Layout& weights, Precision precision) {
  const int64_t channels = weights.shape[0];
  const int64_t height = weights.shape[2];
  const int64_t width = weights.shape[3];
  const auto pack = [=](const float* data, std::byte* packed) {
    const Rows<float> taps{reinterpret_cast<float*>(packed), TapStride(channels)};
    std::fill_n(taps.data, height * width * taps.stride, 0.0F);
    for (int64_t y = 0; y < height; ++y) {
      kernels::Copy<float>({data + y * weights.strides[2], weights.strides[3], weights.strides[0]},
                           taps.From(y * width), width, channels);
    }
    kernels::ApplyAffine({.rounding = precision}, taps, taps, height * width, channels);
  };
  return {height * width * TapStride(channels) * kFloatBytes, pack};
}

void EmitDepthwise(Planner& planner, const kernels::Window& window, const View& source,
                   const View& output) {
  planner.Emit(DepthwiseStep(planner, window, source, output).AsStep());
}

}  // namespace nightbench::engine
