#pragma once

#include "kernels/gemm/microkernel.h"

namespace nightbench::kernels {

// How the right operand of a product is stored for a microkernel: as panels of its width, one after
// the other, each over the whole depth. Zeros pad the depth and the last panel. For a paired
// microkernel, the tables of pairing.h follow.
class PackedLayout {
 public:
  PackedLayout(const Microkernel& kernel, int64_t depth, int64_t columns)
      : kernel_(&kernel),
        depth_(depth),
        columns_(columns),
        padded_depth_(RoundUp(depth, kernel.depth_multiple)),
        padded_columns_(RoundUp(columns, kernel.panel_columns)) {}

  const Microkernel& kernel() const { return *kernel_; }
  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  int64_t padded_depth() const { return padded_depth_; }
  int64_t padded_columns() const { return padded_columns_; }
  int64_t panel_columns() const { return kernel_->panel_columns; }

  // Where a row of the panel that starts at `column` lies, in bytes. The row starts a depth group.
  int64_t Offset(int64_t row, int64_t column) const {
    return (column * padded_depth_ + row * panel_columns()) * BytesOf(kernel_->weights);
  }
  int64_t panel_bytes() const { return Offset(padded_depth_, 0); }
  int64_t panels_bytes() const { return Offset(0, padded_columns_); }

  // Where the tables start, in bytes.
  int64_t column_magnitudes_offset() const { return RoundUp(panels_bytes(), kLineBytes); }
  int64_t cross_terms_offset() const { return column_magnitudes_offset() + Table(padded_columns_); }
  int64_t row_factors_offset() const { return cross_terms_offset() + Table(padded_columns_); }

  int64_t bytes() const {
    return kernel_->pairing.pairs() ? row_factors_offset() + Table(padded_depth_)
                                    : column_magnitudes_offset();
  }

 private:
  static int64_t Table(int64_t floats) { return RoundUp(floats * 4, kLineBytes); }

  const Microkernel* kernel_;
  int64_t depth_;
  int64_t columns_;
  int64_t padded_depth_;
  int64_t padded_columns_;
};

// Packs `matrix`, of depth by columns, into layout.bytes() bytes.
void PackMatrix(const PackedLayout& layout, InputMatrix matrix, std::byte* packed);

// The same in parts: each panel, from a matrix that starts at its first column, and then the rest.
void PackPanel(const PackedLayout& layout, int64_t column, InputMatrix from, std::byte* packed);
void FinishPacking(const PackedLayout& layout, std::byte* packed);

}  // namespace nightbench::kernels
