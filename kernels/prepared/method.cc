#include "kernels/prepared/method.h"

#include <algorithm>

#include "kernels/base/cpu.h"
#include "kernels/prepared/prepared.h"
#include "kernels/prepared/product.h"

namespace nightbench::kernels {
namespace {

// Each side amortises one of the three sums.
bool StrassenPays(int64_t rows, int64_t columns, int64_t depth) {
  return std::min({rows, columns, depth}) >= 384 && depth % 2 == 0;
}

}  // namespace

// Columns amortise the preparing of a, and depth the storing of c. With fewer rows, b comes from
// memory no faster than the plain product uses it.
bool Method::Pays(int64_t rows, int64_t columns, int64_t depth) {
  if (!HasSpareAdders()) return StrassenPays(rows, columns, depth);
  return rows >= 25 && columns * depth > 48 * (columns + depth);
}

Method Method::For(const PackedLayout& layout, int64_t rows, int64_t columns) {
  if (!layout.is_scaled()) return {};
  return {true, HasSpareAdders(), StrassenPays(rows, columns, layout.depth())};
}

std::string Method::Name(const std::string& plain) const {
  return (pairs ? "paired_" : "") + (strassen ? "strassen" : plain);
}

int64_t Method::tile_rows() const { return prepares ? kStripRows : kTileRows; }

int64_t Method::ScratchBytes() const { return prepares ? PreparedScratchBytes() : 0; }

void Method::Multiply(const PackedLayout& layout, const Product& product,
                      std::byte* scratch) const {
  if (!prepares) return Gemm(layout, product);
  const int64_t unit = 2 * layout.panel_columns();
  const bool halves = strassen && product.first_depth % 2 == 0 && product.depth % 2 == 0;
  const auto [begin, end] = product.columns;
  const int64_t cut = begin + (halves ? (end - begin) / unit * unit : 0);
  MultiplyByStrassen(layout, product.Part({0, product.rows}, {begin, cut}), pairs, scratch);
  MultiplyPrepared(layout, product.Part({0, product.rows}, {cut, end}), pairs, scratch);
}

}  // namespace nightbench::kernels
