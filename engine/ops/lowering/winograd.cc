#include "engine/ops/lowering/winograd.h"

#include <fmt/format.h>

#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"
#include "kernels/base/cpu.h"
#include "kernels/gemm/gemm.h"
#include "kernels/rows/copy.h"
#include "kernels/winograd/winograd.h"

namespace nightbench::engine {
namespace {

using kernels::Bytes;
using kernels::CeilDiv;
using kernels::kLineBytes;
using kernels::PackedLayout;
using kernels::RoundUp;
using kernels::Rows;
using kernels::WinogradPoints;

constexpr int64_t kFloatBytes = sizeof(float);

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
        channels_(operands.source.shape()[1]),
        filters_(operands.output.shape()[1]),
        layout_(PackedLayoutOf(planner.node(), planner.options().precision,
                               channels_ / operands.groups, filters_ / operands.groups)),
        tiles_across_(CeilDiv(window_.x.out, side)),
        sample_tiles_(CeilDiv(window_.y.out, side) * tiles_across_),
        grid_({operands.samples * sample_tiles_, 1},
              {filters_, operands.groups > 1 ? layout_.columns() : layout_.panel_columns()},
              planner.options().threads),
        block_tiles_(BlockTiles()),
        gemm_(layout_, block_tiles_),
        // The extra line keeps the points of one tile out of each other's cache sets.
        slot_bytes_(RoundUp(block_tiles_ * tile_bytes(), 2 * kLineBytes) + kLineBytes) {
    if (planner.options().precision == Precision::kBf16)
      operands_.source = planner.StoredAs(operands.source, DType::kBf16);
  }

  Step AsStep() const {
    return {ImplementationOf(layout_.kernel(), fmt::format("winograd{}+", side_)),
            {operands_.source, weights_, bias_, operands_.residual},
            operands_.output,
            *this,
            slots_bytes() + gemm_.scratch_bytes()};
  }

  void operator()(const Frame& frame, Part part) const {
    const Range tiles = grid_.RowsOf(part);
    const Range filters = grid_.ColumnsOf(part);
    const int64_t blocks = filters.empty() ? 0 : CeilDiv(tiles.size(), block_tiles_);
    for (int64_t index = 0; index < blocks; ++index) {
      const Range block = Part{index, blocks}.Of(tiles.size());
      Convolve(frame, {tiles.begin + block.begin, tiles.begin + block.end}, filters, index > 0);
    }
  }

 private:
  // Rows that are a multiple of 1 KB long would fall into the same cache sets.
  static int64_t Pitch(int64_t count) { return RoundUp(count, 16) + (count % 256 == 0 ? 32 : 0); }

  int64_t SumPitch(int64_t filters) const {
    return Pitch(filters + RoundUp(layout_.columns(), layout_.kernel().lanes) - layout_.columns());
  }

  int64_t tile_bytes() const {
    return std::max(Pitch(channels_) * BytesOf(layout_.kernel().operands),
                    SumPitch(filters_) * kFloatBytes);
  }
  int64_t weight_bytes() const {
    return WinogradPoints(side_) * operands_.groups * layout_.bytes();
  }

  // The slots, and then zeros that stand for padding.
  int64_t slots_bytes() const {
    return (WinogradPoints(side_) + 1) * slot_bytes_ + Pitch(channels_) * kFloatBytes;
  }

  // The slots stay in the second-level cache, unless that would leave too few tiles to hide the
  // fetching of the weights, which every block reads anew.
  int64_t BlockTiles() const {
    const int64_t fitting = kernels::CacheBytes() / 2 / (WinogradPoints(side_) * tile_bytes());
    const int64_t least = weight_bytes() <= 2 * kernels::CacheBytes() ? 24 : 100;
    return std::min(operands_.samples * sample_tiles_, std::max(fitting, least));
  }

  static Bytes Share(Bytes bytes, int64_t index, int64_t count) {
    const Range share = Part{index, count}.Of(std::ssize(bytes));
    return bytes.subspan(share.begin, share.size());
  }

  // About as many pixels as some tiles cover, from `skipped` rows below the first one's.
  Bytes RowsUnder(const Frame& frame, const View& pixels, int64_t height, Range tiles,
                  int64_t skipped) const {
    const int64_t all = pixels.shape()[0];
    const int64_t width = all / (operands_.samples * height);
    const auto pixel_at = [&](int64_t tile) {
      const int64_t row = tile / sample_tiles_ * height +
                          CeilDiv(tile % sample_tiles_, tiles_across_) * side_ + skipped;
      return std::min(all, row * width);
    };
    const kernels::InputRows rows = frame.AnyRows(pixels);
    if (rows.stride > 2 * pixels.shape()[1]) return {};
    return {rows[pixel_at(tiles.begin)].address,
            rows[std::max(pixel_at(tiles.begin), pixel_at(tiles.end))].address};
  }

  void Convolve(const Frame& frame, Range tiles, Range filters, bool has_run) const {
    const int64_t points = WinogradPoints(side_);
    const Range groups{filters.begin / layout_.columns(), CeilDiv(filters.end, layout_.columns())};
    const int64_t channels = groups.size() * layout_.depth();
    const kernels::Element operands = layout_.kernel().operands;
    // A row for each point.
    const kernels::OutputRows inputs{{frame.scratch + slot_bytes_, operands},
                                     slot_bytes_ / BytesOf(operands)};
    const Rows<float> sums{reinterpret_cast<float*>(frame.scratch), slot_bytes_ / kFloatBytes};
    std::byte* zeros = frame.scratch + (points + 1) * slot_bytes_;
    std::fill_n(zeros, Pitch(channels_) * kFloatBytes, std::byte{0});
    const int64_t input_pitch = std::min(Pitch(channels), Pitch(channels_));
    const int64_t sum_pitch = std::min(SumPitch(filters.size()), SumPitch(filters_));
    const auto place = [&](int64_t tile) {
      return kernels::WinogradTile{side_, tile % sample_tiles_ / tiles_across_ * side_,
                                   tile % tiles_across_ * side_};
    };

    const auto& [y, x] = window_;
    const kernels::InputRows source =
        frame.AnyRows(operands_.source).From(0, groups.begin * layout_.depth());
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const kernels::InputImage image{source[tile / sample_tiles_ * y.in * x.in],
                                      x.in * source.stride, source.stride};
      kernels::WinogradForward(window_, place(tile), {image, channels, zeros},
                               inputs.From(0, (tile - tiles.begin) * input_pitch));
    }
    // The products leave memory idle, so they fetch what the transforms will read and write next.
    std::array<Bytes, 2> upcoming;
    if (slots_bytes() <= kernels::CacheBytes() * 3 / 4) {
      upcoming = {
          RowsUnder(frame, operands_.source, y.in, {tiles.end, tiles.end + tiles.size()}, 1),
          RowsUnder(frame, operands_.output, y.out, tiles, 0)};
    }
    for (int64_t point = 0; point < points; ++point) {
      for (int64_t group = groups.begin; group < groups.end; ++group) {
        const int64_t first = group * layout_.columns();
        // Whole vectors cost less than a ragged end. The next group overwrites the excess.
        const Range columns{
            std::max<int64_t>(0, filters.begin - first),
            RoundUp(std::min(layout_.columns(), filters.end - first), layout_.kernel().lanes)};
        const std::byte* b =
            frame.Data<std::byte>(weights_) + (point * operands_.groups + group) * layout_.bytes();
        gemm_.Multiply(
            {.a = {inputs[point] + (group - groups.begin) * layout_.depth(), input_pitch},
             .b = b,
             .c = Rows<float>{sums[point] + first + columns.begin - filters.begin, sum_pitch},
             .rows = tiles.size(),
             .columns = columns,
             .b_is_cached = has_run && weight_bytes() <= kernels::CacheBytes() / 2,
             .next_b = b + layout_.bytes(),
             .upcoming = group == groups.begin
                             ? Share(upcoming[2 * point / points], point % (points / 2), points / 2)
                             : Bytes()},
            frame.scratch + slots_bytes());
      }
    }
    const kernels::Epilogue epilogue = EpilogueAt(frame, bias_, operands_.residual, activation_);
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const int64_t corner = tile / sample_tiles_ * y.out * x.out;
      kernels::WinogradBackward(window_, place(tile),
                                sums.From(0, (tile - tiles.begin) * sum_pitch),
                                {frame.AnyRows(operands_.output).From(corner, filters.begin),
                                 filters.size(), epilogue.From(corner, filters.begin)});
    }
  }

  ProductOperands operands_;
  kernels::Window window_;
  int64_t side_;
  View weights_;
  View bias_;
  kernels::Activation activation_;
  int64_t channels_;
  int64_t filters_;
  PackedLayout layout_;
  int64_t tiles_across_;
  int64_t sample_tiles_;
  Grid grid_;
  int64_t block_tiles_;
  kernels::Gemm gemm_;
  int64_t slot_bytes_;
};

}  // namespace

// Each point gets a matrix of channels by filters. They are made a panel at a time, in the cache.
Packing WinogradPacking(const Node& node, const Layout& weights, int64_t side, int64_t groups,
                        Precision precision) {
  const PackedLayout layout =
      PackedLayoutOf(node, precision, weights.shape[1], weights.shape[0] / groups);
  const int64_t points = WinogradPoints(side);
  const auto pack = [=](const float* data, std::byte* packed) {
    const Ints& strides = weights.strides;
    const int64_t width = layout.panel_columns();
    const int64_t count = layout.depth() * width;
    const Tensor buffer = Tensor::Allocate(DType::kFloat32, {9 + points, count + 16});
    const Rows<float> taps{buffer.data<float>(), count + 16};
    for (int64_t group = 0; group < groups; ++group) {
      const auto matrix = [&](int64_t point) {
        return packed + (point * groups + group) * layout.bytes();
      };
      for (int64_t column = 0; column < layout.columns(); column += width) {
        const int64_t columns = std::min(width, layout.columns() - column);
        if (columns < width) std::fill_n(taps.data, 9 * taps.stride, 0.0F);
        for (int64_t tap = 0; tap < 9; ++tap) {
          const float* first = data + (group * layout.columns() + column) * strides[0] +
                               tap / 3 * strides[2] + tap % 3 * strides[3];
          kernels::Copy<float>({first, strides[1], strides[0]}, {taps[tap], width}, layout.depth(),
                               columns);
        }
        kernels::ApplyAffine({.rounding = precision}, taps, taps, 9, count);
        kernels::WinogradWeights(side, taps, taps.From(9), count);
        for (int64_t point = 0; point < points; ++point)
          kernels::PackPanel(layout, column, {taps[9 + point], width, 1}, matrix(point));
      }
      for (int64_t point = 0; point < points; ++point)
        kernels::FinishPacking(layout, matrix(point));
    }
  };
  return {points * groups * layout.bytes(), pack};
}

void EmitWinograd(Planner& planner, int64_t side, const ProductOperands& operands) {
  planner.Emit(WinogradStep(planner, side, operands).AsStep());
}

}  // namespace nightbench::engine
