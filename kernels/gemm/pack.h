#pragma once

#include <algorithm>
#include <cstddef>

#include "kernels/base/types.h"

namespace nightbench::kernels {

// One tile's rows of the left operand then take under half of a 32 KB first-level cache.
inline constexpr int64_t kMaxBlockDepth = 512;
// A panel this deep stays in that cache while the rows of a prepared product pass it.
inline constexpr int64_t kMaxPieceDepth = 320;

// How the right operand of a product is stored for Gemm: cut into blocks of rows, and each block
// into panels of two vectors' width, with the last panel padded by zeros. In bf16, a panel's row
// is one vector whose lanes hold the left half in their low bits and the right half in the high.
// A scaled matrix (see scale.h) is for prepared products alone, and tables follow its panels.
class PackedLayout {
 public:
  PackedLayout(int64_t depth, int64_t columns, bool bf16, bool is_scaled = false);

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  bool bf16() const { return bf16_; }
  bool is_scaled() const { return is_scaled_; }
  int64_t panel_columns() const { return panel_columns_; }
  int64_t padded_columns() const { return padded_columns_; }
  int64_t block_depth() const { return block_depth_; }
  int64_t element_bytes() const { return bf16_ ? 2 : 4; }
  int64_t panels_bytes() const { return depth_ * padded_columns_ * element_bytes(); }
  int64_t bytes() const {
    return is_scaled_ ? RoundUp(RowMagnitudeOffset(depth_), 64) : panels_bytes();
  }

  // The first row of the block that holds `row`, and the first after it.
  int64_t BlockBegin(int64_t row) const {
    return row < block_depth_ ? 0 : row - row % block_depth_;
  }
  int64_t BlockEnd(int64_t row) const { return std::min(depth_, BlockBegin(row) + block_depth_); }
  int64_t BlockDepthAt(int64_t row) const { return BlockEnd(row) - BlockBegin(row); }

  // A block is one piece or two.
  int64_t PieceEnd(int64_t row) const {
    const int64_t depth = BlockDepthAt(row);
    const int64_t middle = BlockBegin(row) + RoundUp(depth / 2, 16);
    return depth > kMaxPieceDepth && row < middle ? middle : BlockEnd(row);
  }

  // Where a row of the panel that starts at `column` lies, in bytes.
  int64_t Offset(int64_t row, int64_t column) const {
    const int64_t begin = BlockBegin(row);
    return (begin * padded_columns_ + column * BlockDepthAt(row) + (row - begin) * panel_columns_) *
           element_bytes();
  }

  // Where the tables' entries lie, in bytes. A piece has a cross term for each column.
  int64_t ColumnMagnitudeOffset(int64_t column) const { return panels_bytes() + column * kFloat; }
  int64_t CrossTermOffset(int64_t row, int64_t column) const {
    const int64_t piece = row == 0 ? 0 : 2 * (row / block_depth_) + (row % block_depth_ > 0);
    return ColumnMagnitudeOffset((1 + piece) * padded_columns_ + column);
  }
  int64_t RowMagnitudeOffset(int64_t row) const {
    return ColumnMagnitudeOffset((1 + 2 * blocks_) * padded_columns_ + row);
  }

 private:
  static constexpr int64_t kFloat = sizeof(float);

  int64_t depth_;
  int64_t columns_;
  bool bf16_;
  bool is_scaled_;
  int64_t panel_columns_;
  int64_t padded_columns_;
  int64_t blocks_;
  int64_t block_depth_;
};

// Packs `matrix`, of depth by columns, into layout.bytes() bytes.
void PackMatrix(const PackedLayout& layout, Strided<const float> matrix, std::byte* packed);

}  // namespace nightbench::kernels
