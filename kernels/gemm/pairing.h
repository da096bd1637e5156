#pragma once

#include "kernels/gemm/pack.h"
#include "kernels/rows/elementwise.h"

// Pairing is Winograd's inner product of 1968, which trades a multiply for two additions:
//
//   a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1
//
// It pays on cores whose adders would otherwise idle beside their FMA units. The two cross terms
// are summed once for a row of a, and once for a column of b. Rows of a never meet each other.
//
// A sum loses the smaller value's digits, so both operands are first brought to one magnitude, by
// powers of two. b's rows and columns are scaled when it is packed. a's columns take on the factors
// of b's rows, so that a large value in a is one that matters to the result; then each of its rows
// is scaled. Every other pair changes its sign on both sides, which keeps the cross terms small
// where an operand has one sign, as after a ReLU.
namespace nightbench::kernels {

// What follows the depth in each row of a scaled left operand: the negated cross terms of a panel's
// two vectors, and what scales the row back.
enum RowTerm { kRowCrossTerms = 0, kRowMagnitude = 2, kRowTerms = 3 };

// Scales the panels that have just been packed, and fills in the layout's tables.
void ScaleRightForPairing(const PackedLayout& layout, std::byte* packed);

// `to` may be `from`. Its rows have room for whole vectors, and then for the terms. `affine` comes
// first, and does not round.
void ScaleLeftForPairing(const PackedLayout& layout, const std::byte* packed, const Affine& affine,
                         Rows<const float> from, Rows<float> to, int64_t rows);

// Where a row's terms start.
inline int64_t RowTermsAt(const PackedLayout& layout) {
  return RoundUp(layout.padded_depth(), layout.kernel().lanes);
}

}  // namespace nightbench::kernels
