#include "engine/ops/lowering/winograd.h"

#include <fmt/format.h>

#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"
#include "kernels/base/cpu.h"
#include "kernels/prepared/method.h"
#include "kernels/prepared/scale.h"
#include "kernels/rows/elementwise.h"
#include "kernels/winograd/winograd.h"

namespace nightbench::engine {
namespace {

using kernels::CeilDiv;
using kernels::PackedLayout;
using kernels::RoundUp;
using kernels::Rows;
using kernels::WinogradPoints;

// Takes a block of tiles through the forward transform, the products and the backward transform.
// Each point has a slot of scratch memory, and its product overwrites the slot of the point before.
class WinogradStep {
 public:
  WinogradStep(Planner& planner, int64_t side, const ProductOperands& operands)
      : operands_(operands),
        window_(*operands.window),
        side_(side),
        weights_(planner.PackedInput(kWeights)),
        bias_(planner.DenseInput(kBias)),
        activation_(planner.node().Get<kernels::Activation>(kActivation)),
        rounds_(planner.options().bf16 != Bf16::kOff),
        channels_(operands.source.shape()[1]),
        filters_(operands.output.shape()[1]),
        layout_(PackedLayoutOf(planner.node(), channels_ / operands.groups,
                               filters_ / operands.groups, false)),
        tiles_across_(CeilDiv(window_.x.out, side)),
        sample_tiles_(CeilDiv(window_.y.out, side) * tiles_across_),
        grid_({operands.samples * sample_tiles_, 1},
              {filters_, operands.groups > 1 ? layout_.columns() : layout_.panel_columns()},
              planner.options().threads),
        method_(kernels::Method::For(layout_, 0, 0)),
        block_tiles_(BlockTiles()),
        // The extra line keeps the points of one tile out of each other's cache sets.
        slot_size_(RoundUp(block_tiles_ * Pitch(std::max(channels_, filters_)), 32) + 16) {}

  Step AsStep() const {
    return {HighwayImplementation(method_.Name(fmt::format("winograd{}", side_))),
            {operands_.source, weights_, bias_, operands_.residual},
            operands_.output,
            *this,
            slots_bytes() + method_.ScratchBytes()};
  }

  void operator()(const Frame& frame, Part part) const {
    const Range tiles = grid_.RowsOf(part);
    const Range filters = grid_.ColumnsOf(part);
    const int64_t blocks = filters.empty() ? 0 : CeilDiv(tiles.size(), block_tiles_);
    for (int64_t index = 0; index < blocks; ++index) {
      const Range block = Part{index, blocks}.Of(tiles.size(), method_.tile_rows());
      Convolve(frame, {tiles.begin + block.begin, tiles.begin + block.end}, filters);
    }
  }

 private:
  static int64_t Pitch(int64_t count) { return RoundUp(count, 16); }

  int64_t slots_bytes() const {
    return ((WinogradPoints(side_) + 1) * slot_size_ + Pitch(channels_)) * int64_t{sizeof(float)};
  }

  // The slots stay in the second-level cache, unless that would leave too few tiles to hide the
  // fetching of the weights, which every block reads anew.
  int64_t BlockTiles() const {
    const int64_t points = WinogradPoints(side_);
    const int64_t fitting =
        kernels::CacheBytes() / 2 / (points * std::max(channels_, filters_) * 4);
    const int64_t weight_bytes = points * operands_.groups * layout_.bytes();
    const int64_t least = weight_bytes <= 2 * kernels::CacheBytes() ? 18 : 65;
    return RoundUp(std::min(operands_.samples * sample_tiles_, std::max(fitting, least)),
                   method_.tile_rows());
  }

  void Convolve(const Frame& frame, Range tiles, Range filters) const {
    const int64_t points = WinogradPoints(side_);
    const Rows<float> slots{reinterpret_cast<float*>(frame.scratch), slot_size_};
    const Range groups{filters.begin / layout_.columns(), CeilDiv(filters.end, layout_.columns())};
    const int64_t channels = groups.size() * layout_.depth();
    float* zeros = slots[points + 1];
    std::fill_n(zeros, Pitch(channels), 0.0F);
    const auto image = [&](const View& pixels, int64_t height, int64_t width, int64_t tile,
                           int64_t channel) {
      const Rows<float> rows =
          frame.Rows(pixels).From(tile / sample_tiles_ * height * width, channel);
      return kernels::Image<float>{rows.data, width * rows.stride, rows.stride};
    };
    const auto place = [&](int64_t tile) {
      return kernels::WinogradTile{side_, tile % sample_tiles_ / tiles_across_ * side_,
                                   tile % tiles_across_ * side_};
    };

    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      kernels::WinogradForward(window_, place(tile),
                               {image(operands_.source, window_.y.in, window_.x.in, tile,
                                      groups.begin * layout_.depth()),
                                channels, zeros, rounds_},
                               slots.From(1, (tile - tiles.begin) * Pitch(channels)));
    }
    for (int64_t point = 0; point < points; ++point) {
      for (int64_t group = groups.begin; group < groups.end; ++group) {
        const int64_t first = group * layout_.columns();
        const Range columns{std::max<int64_t>(0, filters.begin - first),
                            std::min(layout_.columns(), filters.end - first)};
        method_.Multiply(
            layout_,
            {.a = {slots[point + 1] + (group - groups.begin) * layout_.depth(), Pitch(channels)},
             .b = frame.Data<std::byte>(weights_) +
                  (point * operands_.groups + group) * layout_.bytes(),
             .c = {slots[point] + first + columns.begin - filters.begin, Pitch(filters.size())},
             .rows = tiles.size(),
             .columns = columns,
             .depth = layout_.depth()},
            frame.scratch + slots_bytes());
      }
    }
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const auto output = [&](const View& pixels) {
        return image(pixels, window_.y.out, window_.x.out, tile, filters.begin);
      };
      kernels::WinogradBackward(window_, place(tile),
                                slots.From(0, (tile - tiles.begin) * Pitch(filters.size())),
                                {output(operands_.output), filters.size(),
                                 bias_ ? frame.Data(bias_) + filters.begin : nullptr,
                                 output(operands_.residual), activation_});
    }
  }

  ProductOperands operands_;
  kernels::Window window_;
  int64_t side_;
  View weights_;
  View bias_;
  kernels::Activation activation_;
  bool rounds_;
  int64_t channels_;
  int64_t filters_;
  PackedLayout layout_;
  int64_t tiles_across_;
  int64_t sample_tiles_;
  Grid grid_;
  kernels::Method method_;  // Blocks are too short for Strassen.
  int64_t block_tiles_;
  int64_t slot_size_;
};

}  // namespace

// The transform treats all weights alike, so it runs on taps that are packed already.
Packing WinogradPacking(const Node& node, const Layout& weights, int64_t side, int64_t groups,
                        bool bf16) {
  const PackedLayout layout =
      PackedLayoutOf(node, weights.shape[1], weights.shape[0] / groups, false);
  const int64_t count = layout.panels_bytes() / int64_t{sizeof(float)};
  const int64_t pitch = layout.bytes() / int64_t{sizeof(float)};
  const auto pack = [=](const float* data, std::byte* packed) {
    const Ints& strides = weights.strides;
    const Tensor buffer = Tensor::Allocate(DType::kFloat32, {9, count});
    const Rows<float> taps{buffer.data<float>(), count};
    for (int64_t group = 0; group < groups; ++group) {
      for (int64_t tap = 0; tap < 9; ++tap) {
        const float* first = data + group * layout.columns() * strides[0] + tap / 3 * strides[2] +
                             tap % 3 * strides[3];
        kernels::PackMatrix(layout, {first, strides[1], strides[0]},
                            reinterpret_cast<std::byte*>(taps[tap]));
      }
      if (bf16) kernels::ApplyAffine({.round_to_bf16 = true}, taps, taps, 9, count);
      kernels::WinogradWeights(
          side, taps, {reinterpret_cast<float*>(packed) + group * pitch, groups * pitch}, count);
    }
    for (int64_t matrix = 0; matrix < WinogradPoints(side) * groups; ++matrix)
      kernels::ScaleMatrix(layout, packed + matrix * layout.bytes());
  };
  return {WinogradPoints(side) * groups * layout.bytes(), pack};
}

void EmitWinograd(Planner& planner, int64_t side, const ProductOperands& operands) {
  planner.Emit(WinogradStep(planner, side, operands).AsStep());
}

}  // namespace nightbench::engine
