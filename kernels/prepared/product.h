#pragma once

#include "kernels/gemm/gemm.h"

// Cuts a whole product into blocks that fit the caches, and takes each through prepared.h.
namespace nightbench::kernels {

int64_t PreparedScratchBytes();

// What Gemm computes, for a scaled b.
void MultiplyPrepared(const PackedLayout& layout, const Product& product, bool pairs,
                      std::byte* scratch);

// The same with 7 products of half the size in place of 8. The depth is even at both ends, and the
// columns are an even number of panels.
void MultiplyByStrassen(const PackedLayout& layout, const Product& product, bool pairs,
                        std::byte* scratch);

}  // namespace nightbench::kernels
