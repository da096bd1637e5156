#pragma once

#include <span>

#include "kernels/rows/elementwise.h"

// Products whose left operand is first copied into strips of five rows, in the order in which the
// microkernel reads them. The strips then pass one panel of the right operand, which stays in the
// first-level cache. Both operands can be sums, for Strassen, and the product can be paired.
//
// Pairing is Winograd's inner product of 1968, which trades a multiply for two additions:
//
//   a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1
//
// The two cross terms are summed once for a row of a, and once for a column of b. The halves of a
// panel take turns at being paired, which keeps a core's adders and its FMA units busy together.
// b's values must be of the order of 1 (see scale.h), and each row of a is scaled to match. Every
// other pair is subtracted, so that the cross terms stay small where an operand has one sign.
namespace nightbench::kernels {

// A paired step holds twice the operands in registers, which leaves room for five rows.
inline constexpr int64_t kStripRows = 5;

struct PreparedLayout {
  int64_t StripFloats() const;

  int64_t depth = 0;
  bool pairs = false;
};

// One matrix, or the first plus `sign` times the second.
template <class Term>
struct Sum {
  Term first;
  Term second{};
  int sign = 0;
};

struct LeftTerm {
  Rows<const float> values;
  int64_t rows = 0;                // Any more repeat the last.
  const float* factors = nullptr;  // Powers of two, one for each column.
  Affine affine{};                 // Comes before the factors. Both terms have the same kind.
};

void PrepareLeft(const PreparedLayout& layout, const Sum<LeftTerm>& sum, int64_t strips, float* to);

// Writes a sum of packed panels in float32, and its cross terms. `to` may be the first term.
void PrepareRight(const Sum<const std::byte*>& sum, int64_t depth, bool bf16, float* to,
                  float* cross_terms);

// to = clamp(from + sign * magnitudes * product + bias), over one panel's columns.
struct Destination {
  void Advance(int64_t columns) {
    to = to.From(0, columns);
    from = from.From(0, columns);
    from_columns -= columns;
    if (magnitudes) magnitudes += columns;
    if (bias) bias += columns;
  }

  Rows<float> to;
  int64_t rows = 0;
  Rows<const float> from{};  // May be `to`.
  int64_t from_columns = 0;  // Columns from here on have no `from`.
  const float* magnitudes = nullptr;
  float sign = 1;
  const float* bias = nullptr;
  float low = -kInfinity;
  float high = kInfinity;
};

struct PanelProduct {
  const float* left = nullptr;
  const float* right = nullptr;
  const float* cross_terms = nullptr;
  int64_t columns = 0;
  // Less than the layout's depth leaves out the last rows of the panel, and is not paired.
  int64_t depth = 0;
  std::span<const Destination> destinations;  // One or two.
  // What the next panel will be prepared from. It is fetched meanwhile.
  std::span<const std::span<const std::byte>> upcoming{};
};

void MultiplyPanel(const PreparedLayout& layout, const PanelProduct& product);

}  // namespace nightbench::kernels
