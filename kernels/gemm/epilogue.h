#pragma once

#include "kernels/base/types.h"

namespace nightbench::kernels {

// What is done to a product's sums: activation(sums + bias + addend).
struct Epilogue {
  const float* bias = nullptr;  // One for each column.
  InputRows addend{};           // May be the result itself.
  int64_t addend_columns = 0;   // Columns from here on have no addend.
  Activation activation{};

  Epilogue From(int64_t row, int64_t column) const {
    const bool adds = addend_columns > column;
    return {bias ? bias + column : nullptr, adds ? addend.From(row, column) : InputRows{},
            adds ? addend_columns - column : 0, activation};
  }
};

// For what a kernel cannot finish in its registers: a function, or columns that end inside a
// vector. `sums` has room for whole vectors, and is overwritten.
void ApplyEpilogue(const Epilogue& epilogue, Rows<float> sums, OutputRows out, int64_t rows,
                   int64_t columns);

}  // namespace nightbench::kernels
