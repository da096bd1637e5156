#include "engine/ops/lowering/depthwise.h"

#include <ranges>

#include "engine/ops/lowering/product.h"
#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"
#include "kernels/base/cpu.h"
#include "kernels/image/depthwise.h"
#include "kernels/prepared/method.h"
#include "kernels/rows/copy.h"
#include "kernels/rows/elementwise.h"

namespace nightbench::engine {
namespace {

using kernels::Activation;
using kernels::CeilDiv;
using kernels::RoundUp;
using kernels::Rows;

int64_t TapStride(int64_t channels) { return RoundUp(channels, 16); }

// Works through a block of channels from the top of the image down. Where the input must first be
// expanded, clamped or rounded, that happens a band of rows at a time, into a ring that stays in
// cache.
class DepthwiseStep {
 public:
  DepthwiseStep(Planner& planner, const kernels::Window& window, const View& source,
                const View& output)
      : window_(window),
        rounds_(planner.options().bf16 != Bf16::kOff),
        expand_weights_(planner.node().has(kExpandWeights) ? planner.PackedInput(kExpandWeights)
                                                           : View{}),
        expand_bias_(planner.DenseInput(kExpandBias)),
        source_(rounds_ && expand_weights_ ? RoundedToBf16(planner, source) : source),
        weights_(planner.PackedInput(kWeights)),
        bias_(planner.DenseInput(kBias)),
        output_(output),
        expand_activation_(planner.node().Get<Activation>(kExpandActivation)),
        input_clamp_(planner.node().Get<Activation>(kInputActivation)),
        activation_(planner.node().Get<Activation>(kActivation)),
        channels_(output.shape()[1]),
        expansion_(PackedLayoutOf(planner.node(), source.shape()[1], channels_, rounds_)),
        grid_({output.shape()[0], window.x.out}, {channels_, expansion_.panel_columns()},
              planner.options().threads),
        method_(kernels::Method::For(expansion_, 0, 0)),
        band_rows_(BandRows()),
        ring_rows_(std::min(window.y.in, RoundUp(window.y.span() - 1, band_rows_) + band_rows_)),
        block_channels_(BlockChannels()) {}

  Step AsStep() const {
    return {HighwayImplementation(expand_weights_ ? method_.Name() + "+depthwise" : "depthwise"),
            {source_, expand_weights_, expand_bias_, weights_, bias_},
            output_,
            *this,
            ring_bytes() + method_.ScratchBytes()};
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
        const Range block = Part{index, blocks}.Of(channels.size(), expansion_.panel_columns());
        Convolve(frame, sample, rows, {channels.begin + block.begin, channels.begin + block.end});
      }
    }
  }

 private:
  // Enough for the product to work in whole tiles. A prepared one pays in full for a ragged tile.
  int64_t BandRows() const {
    constexpr int64_t kBandPixels = 42;
    const auto& [y, x] = window_;
    const auto tiles = [&](int64_t rows) { return CeilDiv(rows * x.in, method_.tile_rows()); };
    const auto all_tiles = [&](int64_t band) {
      return y.in / band * tiles(band) + tiles(y.in % band);
    };
    const int64_t least = std::min(y.in, CeilDiv(kBandPixels, x.in));
    const int64_t most = method_.prepares ? std::min(y.in, 2 * least) : least;
    return std::ranges::min(std::views::iota(least, most + 1), {}, all_tiles);
  }

  bool uses_ring() const { return expand_weights_ || rounds_ || input_clamp_.clamps(); }

  int64_t ring_bytes() const {
    return uses_ring() ? ring_rows_ * window_.x.in * block_channels_ * int64_t{sizeof(float)} : 0;
  }

  // The ring and the expansion's weights share a quarter of the second-level cache.
  int64_t BlockChannels() const {
    if (!uses_ring()) return expansion_.padded_columns();
    const int64_t floats = ring_rows_ * window_.x.in + (expand_weights_ ? expansion_.depth() : 0);
    const int64_t fitting = kernels::CacheBytes() / 4 / (floats * int64_t{sizeof(float)});
    const int64_t blocks = CeilDiv(channels_, std::max<int64_t>(fitting, 1));
    return RoundUp(CeilDiv(channels_, blocks), expansion_.panel_columns());
  }

  void Convolve(const Frame& frame, int64_t sample, Range rows, Range channels) const {
    const auto& [y, x] = window_;
    const Rows<const float> image = frame.Rows(source_).From(sample * y.in * x.in);
    const Rows<float> ring{reinterpret_cast<float*>(frame.scratch), block_channels_};
    const Range needed{std::max<int64_t>(0, y.InputAt(rows.begin, 0)),
                       std::min(y.in, y.InputAt(rows.end - 1, y.kernel - 1) + 1)};
    const auto in_ring = [&](int64_t row) {
      return ring.From((row - needed.begin) % ring_rows_ * x.in);
    };
    int64_t ready = needed.begin;
    std::vector<const float*> taps(y.kernel);

    for (int64_t row = rows.begin; row < rows.end; ++row) {
      while (uses_ring() && ready < needed.end && ready <= y.InputAt(row, y.kernel - 1)) {
        const int64_t band = std::min(band_rows_, needed.end - ready);
        FillBand(frame, image.From(ready * x.in), band * x.in, channels, in_ring(ready),
                 ready == needed.begin);
        ready += band;
      }
      for (int64_t tap = 0; tap < y.kernel; ++tap) {
        const int64_t at = y.InputAt(row, tap);
        taps[tap] = !y.Inside(at) ? nullptr
                    : uses_ring() ? in_ring(at).data
                                  : image[at * x.in] + channels.begin;
      }
      kernels::Depthwise(
          x, {.input_rows = taps,
              .input_pixel_stride = uses_ring() ? ring.stride : image.stride,
              .weights = {frame.Data(weights_) + channels.begin, TapStride(channels_)},
              .bias = bias_ ? frame.Data(bias_) + channels.begin : nullptr,
              .output = frame.Rows(output_).From((sample * y.out + row) * x.out, channels.begin),
              .channels = channels.size(),
              .activation = activation_});
    }
  }

  void FillBand(const Frame& frame, Rows<const float> from, int64_t pixels, Range channels,
                Rows<float> to, bool is_first) const {
    // The ring has room for whole vectors, which cost less than a ragged end.
    const Range whole{channels.begin, RoundUp(channels.end, expansion_.panel_columns() / 2)};
    if (expand_weights_) {
      method_.Multiply(expansion_,
                       {.a = from,
                        .b = frame.Data<std::byte>(expand_weights_),
                        .c = to,
                        .rows = pixels,
                        .columns = whole,
                        .depth = expansion_.depth(),
                        .bias = frame.Data(expand_bias_),
                        .activation = expand_activation_,
                        .b_is_cached = !is_first},
                       frame.scratch + ring_bytes());
    }
    if (rounds_ || input_clamp_.clamps()) {
      kernels::ApplyAffine(
          {.low = input_clamp_.low, .high = input_clamp_.high, .round_to_bf16 = rounds_},
          expand_weights_ ? to : from.From(0, channels.begin), to, pixels, whole.size());
    }
  }

  kernels::Window window_;
  bool rounds_;
  View expand_weights_;
  View expand_bias_;
  View source_;
  View weights_;
  View bias_;
  View output_;
  Activation expand_activation_;
  Activation input_clamp_;
  Activation activation_;
  int64_t channels_;
  kernels::PackedLayout expansion_;
  Grid grid_;
  kernels::Method method_;  // Bands are too short for Strassen.
  int64_t band_rows_;
  int64_t ring_rows_;
  int64_t block_channels_;
};

}  // namespace

// A row of channels for each tap. They are too few for bf16 storage to pay, so they are only
// rounded.
Packing DepthwisePacking(const Layout& weights, bool bf16) {
  const int64_t channels = weights.shape[0];
  const int64_t height = weights.shape[2];
  const int64_t width = weights.shape[3];
  const auto pack = [=](const float* data, std::byte* packed) {
    const Rows<float> taps{reinterpret_cast<float*>(packed), TapStride(channels)};
    for (int64_t y = 0; y < height; ++y) {
      kernels::Copy<float>({data + y * weights.strides[2], weights.strides[3], weights.strides[0]},
                           taps.From(y * width), width, channels);
    }
    kernels::ApplyAffine({.round_to_bf16 = bf16}, taps, taps, height * width, channels);
  };
  return {height * width * TapStride(channels) * int64_t{sizeof(float)}, pack};
}

void EmitDepthwise(Planner& planner, const kernels::Window& window, const View& source,
                   const View& output) {
  planner.Emit(DepthwiseStep(planner, window, source, output).AsStep());
}

}  // namespace nightbench::engine
