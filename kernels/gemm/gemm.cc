#include "kernels/gemm/gemm.h"

#include <algorithm>
#include <utility>

#include "kernels/base/cpu.h"
#include "kernels/gemm/pairing.h"
#include "kernels/rows/copy.h"

namespace nightbench::kernels {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

// The size of the fewest even pieces of at most `most`, as a multiple of `granule`.
int64_t EvenPiece(int64_t total, int64_t most, int64_t granule) {
  const int64_t granules = CeilDiv(total, granule);
  return CeilDiv(granules, CeilDiv(granules, std::max<int64_t>(1, most / granule))) * granule;
}

bool FitsInCache(const PackedLayout& layout) { return layout.bytes() <= CacheBytes() / 2; }

// An odd number of lines, so that the rows of a tile fall into different cache sets.
int64_t LeftStride(const PackedLayout& layout) {
  const Microkernel& kernel = layout.kernel();
  const int64_t element = BytesOf(kernel.operands);
  const int64_t bytes = kernel.pairing.pairs()
                            ? (RowTermsAt(layout) + kernel.lanes) * element
                            : layout.padded_depth() * element + kernel.lanes * kFloatBytes;
  return (CeilDiv(bytes, kLineBytes) | 1) * kLineBytes / element;
}

// Each block reads all of b again. That is free if b stays in the cache, and otherwise takes about
// 64 rows to hide.
int64_t BlockRows(const PackedLayout& layout, int64_t row_bytes, int64_t rows) {
  const int64_t tile = layout.kernel().tile_rows;
  const int64_t fitting = CacheBytes() * 3 / 8 / row_bytes;
  const int64_t most = FitsInCache(layout) ? std::clamp<int64_t>(fitting / 2, 2 * tile, 112)
                                           : std::clamp<int64_t>(fitting, 64, 280);
  return std::min(rows, RoundUp(most, tile));
}

}  // namespace

Gemm::Gemm(const PackedLayout& layout, int64_t rows)
    : layout_(layout),
      left_stride_(LeftStride(layout)),
      block_rows_(BlockRows(layout, StrideBytes(Left(nullptr)), std::max<int64_t>(rows, 1))),
      block_depth_(EvenPiece(layout.padded_depth(), layout.kernel().block_depth,
                             layout.kernel().depth_multiple)),
      widened_offset_(RoundUp(block_rows_ * layout.panel_columns() * kFloatBytes, kLineBytes)),
      left_offset_(widened_offset_) {
  if (layout.kernel().weights != layout.kernel().operands)
    left_offset_ += RoundUp(block_depth_ * layout.panel_columns() * kFloatBytes, kLineBytes);
}

template <class Prepare>
void Gemm::MultiplyInBlocks(const Product& product, std::byte* scratch,
                            const Prepare& prepare) const {
  if (product.columns.empty() || product.rows == 0) return;
  const int64_t height = product.rows <= block_rows_
                             ? product.rows
                             : EvenPiece(product.rows, block_rows_, layout_.kernel().tile_rows);
  for (int64_t row = 0; row < product.rows; row += height) {
    const Range rows{row, std::min(product.rows, row + height)};
    Product block = product.Part(rows);
    block.a = prepare(rows, block.a);
    block.b_is_cached |= row > 0 && FitsInCache(layout_);
    const int64_t next_rows = std::min(height, product.rows - rows.end);
    if (next_rows > 0) block.next_b = nullptr;
    // Rows that are far apart are not worth fetching with their gaps.
    const bool is_dense = product.a.data && product.a.stride >= layout_.depth() &&
                          product.a.stride <= 2 * layout_.depth();
    if (next_rows > 0)
      block.upcoming = is_dense
                           ? Bytes(product.a[rows.end].address, next_rows * StrideBytes(product.a))
                           : Bytes();
    MultiplyBlock(block, scratch);
  }
}

void Gemm::Multiply(const Product& product, std::byte* scratch, const Affine& affine) const {
  if (affine.is_identity() && TakesInPlace(product.a)) return MultiplyPrepared(product, scratch);
  const OutputRows left = Left(scratch + left_offset_);
  MultiplyInBlocks(product, scratch, [&](Range rows, InputRows a) {
    PrepareLeft(product.b, a, affine, left, rows.size());
    return left;
  });
}

void Gemm::Multiply(const Product& product, std::byte* scratch, const WriteLeft& write_left) const {
  const OutputRows left = Left(scratch + left_offset_);
  MultiplyInBlocks(product, scratch, [&](Range rows, InputRows) {
    write_left(rows, left);
    PrepareLeft(product.b, left, {}, left, rows.size());
    return left;
  });
}

void Gemm::MultiplyPrepared(const Product& product, std::byte* scratch) const {
  if (product.rows > 0 && product.rows <= block_rows_) return MultiplyBlock(product, scratch);
  MultiplyInBlocks(product, scratch, [](Range, InputRows a) { return a; });
}

// Whatever follows a row could be NaN, which the zeros that pad b would not cancel.
bool Gemm::TakesInPlace(InputRows a) const {
  const Microkernel& kernel = layout_.kernel();
  return a.data.element == kernel.operands && kernel.operands == kernel.weights &&
         !kernel.pairing.pairs() && layout_.depth() == layout_.padded_depth() &&
         a.stride % kernel.depth_group == 0 && a.stride >= layout_.depth();
}

void Gemm::PrepareLeft(const std::byte* b, InputRows from, const Affine& affine, OutputRows to,
                       int64_t rows) const {
  const Microkernel& kernel = layout_.kernel();
  Affine applied = affine;
  if (kernel.weights != kernel.operands &&
      !(affine.is_identity() && from.data.element == kernel.weights))
    applied.rounding = kernel.precision;
  const bool converts =
      from.data.element != kernel.operands || applied.rounding != Precision::kFp32;
  if (kernel.pairing.pairs()) {
    if (converts)
      ApplyAffine(std::exchange(applied, {}), std::exchange(from, to), to, rows, layout_.depth());
    return ScaleLeftForPairing(layout_, b, applied, AsFloats(from), AsFloats(to), rows);
  }
  if (converts || !applied.is_identity() || from.data.address != to.data.address)
    ApplyAffine(applied, from, to, rows, layout_.depth());
  ZeroColumns(to, rows, {layout_.depth(), layout_.padded_depth()});
}

void Gemm::MultiplyBlock(const Product& block, std::byte* scratch) const {
  const int64_t width = layout_.panel_columns();
  const int64_t share = block.upcoming.empty()
                            ? 0
                            : std::ssize(block.upcoming) / CeilDiv(block.columns.size(), width);
  Bytes upcoming = block.upcoming;
  for (int64_t column = block.columns.begin; column < block.columns.end; column += width) {
    MultiplyPanel(block, {column, std::min(column + width, block.columns.end)},
                  upcoming.first(share), scratch);
    upcoming = upcoming.subspan(share);
  }
}

void Gemm::MultiplyPanel(const Product& block, Range columns, Bytes upcoming,
                         std::byte* scratch) const {
  const Microkernel& kernel = layout_.kernel();
  const Rows<float> sums{reinterpret_cast<float*>(scratch), kernel.panel_columns};
  const OutputRows c = block.c.From(0, columns.begin - block.columns.begin);
  const auto table = [&](int64_t offset) {
    return reinterpret_cast<const float*>(block.b + offset) + columns.begin;
  };

  // The microkernel does as much of the epilogue as it can, and `rest` is what remains.
  Epilogue rest = block.epilogue.From(0, columns.begin);
  PanelProduct panel{
      .a = {}, .c = sums, .rows = block.rows, .columns = columns.size(), .patches = block.patches};
  if (kernel.has_epilogue) {
    panel.bias = std::exchange(rest.bias, nullptr);
    if (rest.addend_columns >= columns.size()) {
      panel.addend = rest.addend;
      rest.addend_columns = 0;
    }
  }
  const bool finishes = kernel.has_epilogue && columns.size() % kernel.lanes == 0 &&
                        rest.addend_columns == 0 &&
                        rest.activation.function == Activation::Function::kNone;

  // Cross terms cover the whole depth.
  Range depth{0, layout_.padded_depth()};
  if (kernel.pairing.pairs()) {
    panel.column_magnitudes = table(layout_.column_magnitudes_offset());
    panel.cross_terms = table(layout_.cross_terms_offset());
  } else if (!block.live_depth.empty()) {
    depth = {block.live_depth.begin / kernel.depth_multiple * kernel.depth_multiple,
             RoundUp(block.live_depth.end, kernel.depth_multiple)};
  }

  for (int64_t k = depth.begin; k < depth.end; k += block_depth_) {
    panel.depth = std::min(block_depth_, depth.end - k);
    panel.a = block.a.From(0, k);
    panel.b = block.b + layout_.Offset(k, columns.begin);
    panel.row_terms_at = RowTermsAt(layout_) - k;
    const bool is_last = k + panel.depth == depth.end;
    panel.upcoming[1] =
        is_last ? upcoming : upcoming.first(upcoming.size() * panel.depth / (depth.end - k));
    upcoming = upcoming.subspan(panel.upcoming[1].size());
    // A lone tile is itself as fast as memory.
    if (!block.b_is_cached && block.rows > kernel.tile_rows) {
      const std::byte* next = !is_last ? panel.b + layout_.Offset(panel.depth, 0)
                              : columns.end < block.columns.end
                                  ? block.b + layout_.Offset(depth.begin, columns.end)
                                  : (block.next_b ? block.next_b : block.b) +
                                        layout_.Offset(depth.begin, block.columns.begin);
      panel.upcoming[0] = Bytes(next, layout_.Offset(panel.depth, 0));
    }
    if (kernel.weights != kernel.operands) {
      const OutputPointer widened(scratch + widened_offset_, kernel.operands);
      ApplyAffine({}, {{panel.b, kernel.weights}, 0}, {widened, 0}, 1,
                  panel.depth * kernel.panel_columns);
      panel.b = widened.address;
    }
    if (finishes && is_last) {
      panel.c = c;
      panel.low = rest.activation.low;
      panel.high = rest.activation.high;
    }
    kernel.multiply(panel);
    // Later blocks add to what the earlier ones left.
    panel.addend = sums;
    panel.bias = panel.cross_terms = nullptr;
  }
  if (!finishes) ApplyEpilogue(rest, sums, c, block.rows, columns.size());
}

}  // namespace nightbench::kernels
