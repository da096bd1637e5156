#pragma once

#include <cstddef>

#include "kernels/base/types.h"

namespace nightbench::kernels {

// How the right operand of a product is stored for Gemm: cut into blocks of rows, and each block
// into panels of two vectors' width, with the last panel padded by zeros. In bf16, a panel's row
// is one vector whose lanes hold the left half in their low bits and the right half in the high.
class PackedLayout {
 public:
  PackedLayout(int64_t depth, int64_t columns, bool bf16);

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  bool bf16() const { return bf16_; }
  int64_t panel_columns() const { return panel_columns_; }
  int64_t padded_columns() const { return padded_columns_; }
  int64_t block_depth() const { return block_depth_; }
  int64_t element_bytes() const { return bf16_ ? 2 : 4; }
  int64_t bytes() const { return depth_ * padded_columns_ * element_bytes(); }

  // Rows in the block that starts at `row`.
  int64_t BlockDepthAt(int64_t row) const {
    return depth_ - row < block_depth_ ? depth_ - row : block_depth_;
  }

  // Where the panel that starts at this row and column lies, in bytes.
  int64_t PanelOffset(int64_t row, int64_t column) const {
    return (row * padded_columns_ + column * BlockDepthAt(row)) * element_bytes();
  }

 private:
  int64_t depth_;
  int64_t columns_;
  bool bf16_;
  int64_t panel_columns_;
  int64_t padded_columns_;
  int64_t block_depth_;
};

// Packs `matrix`, of depth by columns, into layout.bytes() bytes.
void PackMatrix(const PackedLayout& layout, Strided<const float> matrix, std::byte* packed);

}  // namespace nightbench::kernels
