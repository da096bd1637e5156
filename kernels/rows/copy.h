#pragma once

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "kernels/base/types.h"

namespace nightbench::kernels {

// For a matrix whose columns are contiguous, and at least 4 by 4.
void Transpose(Strided<const float> in, Rows<float> out, int64_t rows, int64_t columns);

template <class T>
void Copy(Strided<const T> in, Rows<T> out, int64_t rows, int64_t columns) {
  if (in.column_stride == 1) {
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(out[row], &in(row, 0), columns * sizeof(T));
    }
    return;
  }
  if constexpr (std::is_same_v<T, float>) {
    if (in.row_stride == 1 && std::min(rows, columns) >= 4)
      return Transpose(in, out, rows, columns);
  }
  // A band of rows is filled column by column, so both sides stay in cache.
  constexpr int64_t kBand = 16;
  for (int64_t first = 0; first < rows; first += kBand) {
    const int64_t end = std::min(rows, first + kBand);
    for (int64_t column = 0; column < columns; ++column) {
#pragma GCC unroll 4
      for (int64_t row = first; row < end; ++row) out[row][column] = in(row, column);
    }
  }
}

}  // namespace nightbench::kernels
