#include "kernels/gemm/gemm.h"

#include <algorithm>

#include "kernels/base/cpu.h"
#include "kernels/rows/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/gemm.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/cache_control.h>

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

constexpr int64_t kPanelColumns = 2 * kLanes;

// One tile's rows times one block of b. Columns count from the block's first.
struct Strip {
  Rows<const float> a;
  const float* b;
  int64_t panel_stride;
  Rows<float> c;
  int64_t columns;
  int64_t depth;
  const float* bias;
  Rows<const float> addend;
  int64_t addend_columns;
  bool clamps;
  float low;
  float high;
};

// Finishes a tile that c or the addend covers only in part.
HWY_NOINLINE void FinishRaggedTile(const Strip& strip, const float* sums, int64_t rows,
                                   int64_t column) {
  const int64_t columns = std::min(kPanelColumns, strip.columns - column);
  for (int64_t row = 0; row < rows; ++row) {
    FillRow(strip.c[row] + column, columns, [&](int64_t at) HWY_ATTR {
      Floats sum = Read(sums + row * kPanelColumns + at);
      if (const int64_t added = strip.addend_columns - column - at; added > 0) {
        sum = hn::Add(sum, FirstLanes(Read(strip.addend[row] + column + at), added, Splat(0)));
      }
      return Clamp(sum, Splat(strip.low), Splat(strip.high));
    });
  }
}

// The microkernel: kRows by kVectors accumulators, which with 6 by 2 fill AVX2's registers.
template <int kRows, int kVectors, bool kBf16>
HWY_INLINE void MultiplyTile(const Strip& strip, const float* HWY_RESTRICT b, int64_t column) {
  Floats sums[kRows][kVectors];
  const float* a[kRows];
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
    a[row] = strip.a[row];
    hwy::Prefetch(strip.c[row] + column);
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) {
      sums[row][v] = strip.bias ? Read(strip.bias + column + v * kLanes) : Splat(0);
    }
  }

  const int64_t depth = strip.depth;
#pragma GCC unroll 4
  for (int64_t k = 0; k < depth; ++k) {
    Floats weights[2];
    if constexpr (kBf16) {
      const Bits pairs = ToBits(Read(b));
      weights[0] = FromBits(hn::ShiftLeft<16>(pairs));
      weights[1] = FromBits(HighHalves(pairs));
    } else {
      weights[0] = Read(b);
      weights[1] = Read(b + kLanes);
    }
    b += kBf16 ? kLanes : kPanelColumns;
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      const Floats x = Splat(a[row][k]);
#pragma GCC unroll 2
      for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::MulAdd(x, weights[v], sums[row][v]);
    }
  }

  const auto each = [&](auto action) HWY_ATTR __attribute__((always_inline)) {
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 2
      for (int v = 0; v < kVectors; ++v) action(sums[row][v], row, v * kLanes);
    }
  };
  const int64_t end = column + kVectors * kLanes;
  const bool adds = strip.addend_columns > column;
  if (HWY_UNLIKELY(end > strip.columns || (adds && end > strip.addend_columns))) {
    HWY_ALIGN float tile[kRows * kPanelColumns];
    each([&](Floats sum, int row, int at)
             HWY_ATTR { Write(sum, tile + row * kPanelColumns + at); });
    FinishRaggedTile(strip, tile, kRows, column);
    return;
  }
  if (adds) {
    const Rows<const float> addend{strip.addend.data + column, strip.addend.stride};
    each([&](Floats& sum, int row, int at)
             HWY_ATTR { sum = hn::Add(sum, Read(addend[row] + at)); });
  }
  if (strip.clamps) {
    each([&](Floats& sum, int, int)
             HWY_ATTR { sum = Clamp(sum, Splat(strip.low), Splat(strip.high)); });
  }
  const Rows<float> c{strip.c.data + column, strip.c.stride};
  each([&](Floats sum, int row, int at) HWY_ATTR { Write(sum, c[row] + at); });
}

template <int kRows, bool kBf16>
HWY_NOINLINE HWY_FLATTEN void MultiplyStrip(const Strip& strip) {
  const float* b = strip.b;
  int64_t column = 0;
  for (; column + kLanes < strip.columns; column += kPanelColumns, b += strip.panel_stride) {
    MultiplyTile<kRows, 2, kBf16>(strip, b, column);
  }
  if (column < strip.columns) MultiplyTile<kRows, 1, kBf16>(strip, b, column);
}

template <bool kBf16>
constexpr void (*kStripOfHeight[kTileRows])(const Strip&) = {
    MultiplyStrip<1, kBf16>, MultiplyStrip<2, kBf16>, MultiplyStrip<3, kBf16>,
    MultiplyStrip<4, kBf16>, MultiplyStrip<5, kBf16>, MultiplyStrip<6, kBf16>};

// Tiles of four rows or more keep the FMA units busy, so the last few share the rows evenly.
HWY_INLINE int64_t NextTileRows(int64_t rows_left) {
  return rows_left > 3 * kTileRows ? kTileRows : CeilDiv(rows_left, CeilDiv(rows_left, kTileRows));
}

// All rows times the block of b that starts at row `k` and covers `columns`.
void MultiplyBlock(const PackedLayout& layout, const Product& product, int64_t k, Range columns) {
  const int64_t depth = std::min(layout.block_depth(), product.depth - k);
  const bool first = k == 0;
  const bool last = k + depth == product.depth;
  const Activation& activation = product.activation;
  const bool calls_function = last && activation.function != Activation::Function::kNone;
  const bool clamps = last && !calls_function && activation.clamps();
  const Rows<float> c = product.c.From(0, columns.begin - product.columns.begin);
  // Later blocks add to what the earlier ones left in c.
  const Rows<const float> addend = first ? product.addend.From(0, columns.begin) : c;

  Strip strip{.a = {},
              .b = reinterpret_cast<const float*>(product.b + layout.PanelOffset(k, columns.begin)),
              .panel_stride = layout.BlockDepthAt(k) * (layout.bf16() ? kLanes : kPanelColumns),
              .c = {},
              .columns = columns.size(),
              .depth = depth,
              .bias = first && product.bias ? product.bias + columns.begin : nullptr,
              .addend = {},
              .addend_columns = first ? product.addend_columns - columns.begin : columns.size(),
              .clamps = clamps,
              .low = clamps ? activation.low : -kInfinity,
              .high = clamps ? activation.high : kInfinity};
  const auto* strip_of_height = layout.bf16() ? kStripOfHeight<true> : kStripOfHeight<false>;
  for (int64_t row = 0; row < product.rows;) {
    const int64_t rows = NextTileRows(product.rows - row);
    strip.a = product.a.From(row, k);
    strip.c = c.From(row);
    strip.addend = addend.From(row);
    strip_of_height[rows - 1](strip);
    if (calls_function) Activate(activation, strip.c, strip.c, rows, strip.columns);
    row += rows;
  }
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(MultiplyBlock);

void Gemm(const PackedLayout& layout, const Product& product) {
  if (product.columns.empty()) return;
  // A block of b stays in half of the second-level cache while all of a's rows pass it.
  const int64_t panel_bytes =
      layout.block_depth() * layout.panel_columns() * layout.element_bytes();
  const int64_t panels = CeilDiv(product.columns.size(), layout.panel_columns());
  const int64_t blocks = CeilDiv(panels * panel_bytes, CacheBytes() / 2);
  const int64_t width = CeilDiv(panels, blocks) * layout.panel_columns();
  for (int64_t column = product.columns.begin; column < product.columns.end; column += width) {
    const Range columns{column, std::min(column + width, product.columns.end)};
    for (int64_t k = 0; k < product.depth; k += layout.block_depth()) {
      HWY_DYNAMIC_DISPATCH(MultiplyBlock)(layout, product, k, columns);
    }
  }
}

}  // namespace nightbench::kernels
#endif
