#pragma once

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "kernels/base/types.h"

namespace nightbench::kernels {

inline constexpr int kToSecondLevel = 2;  // For __builtin_prefetch.

// Starts to bring some bytes into the second-level cache.
[[gnu::always_inline]] inline void Fetch(const void* start, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += kLineBytes) {
    __builtin_prefetch(static_cast<const std::byte*>(start) + at, 0, kToSecondLevel);
    asm volatile("");  // GCC drops a loop, or a call, that only prefetches.
  }
}

// The same for rows of at most two lines. GCC would drop a call that does nothing else.
[[gnu::always_inline]] inline void FetchRows(InputRows rows, int64_t count, int64_t columns) {
  const int64_t stride = StrideBytes(rows);
  const int64_t last = columns * BytesOf(rows.data.element) - 1;
  for (const std::byte* row = rows.data.address; count > 0; --count, row += stride) {
    __builtin_prefetch(row);
    __builtin_prefetch(row + last);
  }
}

// out[row][column] = in[column][row], for any 32-bit words.
void Transpose(Rows<const float> in, Rows<float> out, int64_t rows, int64_t columns);

// For a few columns.
inline void ZeroColumns(OutputRows out, int64_t rows, Range columns) {
  Visit(out, [&](auto typed) {
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      for (int64_t row = 0; row < rows; ++row) typed[row][column] = {};
    }
  });
}

template <class T>
void CopyOneByOne(Strided<const T> in, Rows<T> out, int64_t rows, int64_t columns) {
  // A band of rows is filled column by column, so both sides stay in cache.
  constexpr int64_t kBand = 16;
  for (int64_t first = 0; first < rows; first += kBand) {
    const int64_t end = std::min(rows, first + kBand);
    for (int64_t column = 0; column < columns; ++column) {
#pragma GCC unroll 4
      for (int64_t row = first; row < end; ++row)
        std::memcpy(out[row] + column, &in(row, column), sizeof(T));
    }
  }
}

template <class T>
void Copy(Strided<const T> in, Rows<T> out, int64_t rows, int64_t columns) {
  if (in.column_stride == 1) {
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(out[row], &in(row, 0), columns * sizeof(T));
    }
    return;
  }
  if constexpr (std::is_same_v<T, float>) {
    if (in.row_stride == 1) return Transpose({in.data, in.column_stride}, out, rows, columns);
  }
  CopyOneByOne(in, out, rows, columns);
}

}  // namespace nightbench::kernels
