#pragma once

#include "kernels/base/types.h"
#include "kernels/gemm/pack.h"
#include "kernels/rows/elementwise.h"

namespace nightbench::kernels {

// Rows in the microkernel's tile. Splitting work at multiples of it wastes nothing.
inline constexpr int64_t kTileRows = 6;

// c = activation(a * b + bias + addend), over some of b's columns. `a` is read in place.
struct Product {
  Rows<const float> a;
  const std::byte* b = nullptr;
  Rows<float> c;  // Its first column is b's column `columns.begin`.
  int64_t rows = 0;
  Range columns;            // Starts at a panel. May end in b's padding, where c has room.
  int64_t depth = 0;        // At least 1. Less than b's depth leaves out b's last rows.
  int64_t first_depth = 0;  // Likewise for its first rows, and a's first columns.

  const float* bias = nullptr;  // Indexed as b's columns are.
  Rows<const float> addend{};   // Indexed as b's columns are. May be c itself.
  int64_t addend_columns = 0;   // Columns from here on have no addend.
  Activation activation{};

  // For a prepared product alone.
  Affine a_affine{};         // Is applied to a as it is read.
  bool b_is_cached = false;  // As when the call before used it.

  // The same product, over some of its rows and columns.
  Product Part(Range some_rows, Range some_columns) const {
    Product part = *this;
    part.a = a.From(some_rows.begin);
    part.c = c.From(some_rows.begin, some_columns.begin - columns.begin);
    part.rows = some_rows.size();
    part.columns = some_columns;
    part.addend = addend.From(some_rows.begin);
    return part;
  }
};

// The one matrix product behind matmul, convolution and attention.
void Gemm(const PackedLayout& layout, const Product& product);

}  // namespace nightbench::kernels
