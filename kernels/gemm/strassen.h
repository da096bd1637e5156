#pragma once

#include "kernels/gemm/gemm.h"

// Strassen's algorithm: each level does 7 products of half the size in place of 8, and roughly
// doubles the rounding error. Operands are summed and results are scattered between the steps of
// the microkernel, so it needs the same packed weights as Gemm and no temporary matrix.
// Rows are mixed, so a row that is not finite spoils up to three others.
namespace nightbench::kernels {

// How many levels pay for a product of this size: 0, 1 or 2.
int StrassenLevels(int64_t rows, int64_t columns, int64_t depth);

int64_t StrassenScratchBytes();

// What Gemm computes. The addend may not be c itself, and covers all columns or none. No depth is
// left out at the start.
void Strassen(const PackedLayout& layout, const Product& product, int levels, std::byte* scratch);

}  // namespace nightbench::kernels
