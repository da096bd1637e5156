#include "kernels/rows/copy.h"

#include <cstring>

namespace nightbench::kernels {
namespace {

// Every CPU that we build for has vectors of this size, and wider ones transpose no faster.
using Four = float __attribute__((vector_size(16)));

// Rows need not be aligned, and Clang ignores an alias's attribute that says so.
Four Load(const float* from) {
  Four four;
  std::memcpy(&four, from, sizeof four);
  return four;
}
void Store(Four four, float* to) { std::memcpy(to, &four, sizeof four); }

Four ZipLower(Four a, Four b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); }
Four ZipUpper(Four a, Four b) { return __builtin_shufflevector(a, b, 2, 6, 3, 7); }

void TransposeSquare(const float* in, int64_t in_stride, Rows<float> out) {
  const auto column = [&](int i) { return Load(in + i * in_stride); };
  const Four even[] = {ZipLower(column(0), column(2)), ZipUpper(column(0), column(2))};
  const Four odd[] = {ZipLower(column(1), column(3)), ZipUpper(column(1), column(3))};
#pragma GCC unroll 2
  for (int64_t half = 0; half < 2; ++half) {
    Store(ZipLower(even[half], odd[half]), out[2 * half]);
    Store(ZipUpper(even[half], odd[half]), out[2 * half + 1]);
  }
}

}  // namespace

void Transpose(Strided<const float> in, Rows<float> out, int64_t rows, int64_t columns) {
  constexpr int64_t kBand = 64;
  for (int64_t first = 0; first < rows; first += kBand) {
    const int64_t end = std::min(rows, first + kBand);
    for (int64_t next_column = 0; next_column < columns; next_column += 4) {
      // A ragged end overlaps the square before it.
      const int64_t column = std::min(next_column, columns - 4);
      for (int64_t next_row = first; next_row < end; next_row += 4) {
        const int64_t row = std::min(next_row, rows - 4);
        TransposeSquare(in.data + row + column * in.column_stride, in.column_stride,
                        {out[row] + column, out.stride});
      }
    }
  }
}

}  // namespace nightbench::kernels
