#include "kernels/gemm/gemm.h"

#include <algorithm>

#include "kernels/base/cpu.h"
#include "kernels/rows/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/gemm.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/gemm/microkernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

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
  // Each panel's tile fetches its part of the next block of b, so many bytes each round.
  const std::byte* upcoming;
  int64_t upcoming_step;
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

template <int kRows, int kVectors, bool kBf16>
HWY_INLINE void MultiplyTile(const Strip& strip, const float* panel, int64_t column) {
  PrefetchRows<kRows>({strip.c.data + column, strip.c.stride});
  const std::byte* upcoming = strip.upcoming + (panel - strip.b) * sizeof(float);
  Tile<kRows, kVectors, kBf16> tile(strip.a, panel);
  tile.Accumulate(strip.depth - 1, [&, step = strip.upcoming_step] {
    __builtin_prefetch(upcoming, 0, kToSecondLevel);
    upcoming = Opaque(upcoming + step);
  });
  if (HWY_LIKELY(strip.bias)) {
    const Floats bias[] = {Read(strip.bias + column), Read(strip.bias + column + kLanes)};
    tile.ForEach([&](Floats& sum, int, int at) HWY_ATTR { sum = hn::Add(sum, bias[at / kLanes]); });
  }

  const int64_t end = column + kVectors * kLanes;
  const bool adds = strip.addend_columns > column;
  if (HWY_UNLIKELY(end > strip.columns || (adds && end > strip.addend_columns))) {
    HWY_ALIGN float sums[kRows * kPanelColumns];
    tile.ForEach([&](Floats sum, int row, int at)
                     HWY_ATTR { Write(sum, sums + row * kPanelColumns + at); });
    FinishRaggedTile(strip, sums, kRows, column);
    return;
  }
  if (adds) {
    tile.ForEachIn(Rows<const float>{strip.addend.data + column, strip.addend.stride},
                   [](Floats& sum, const float* at) HWY_ATTR { sum = hn::Add(sum, Read(at)); });
  }
  if (strip.clamps) {
    tile.ForEach([&](Floats& sum, int, int) HWY_ATTR { sum = AtLeast(sum, Splat(strip.low)); });
    if (strip.high < kInfinity)
      tile.ForEach([&](Floats& sum, int, int) HWY_ATTR { sum = AtMost(sum, Splat(strip.high)); });
  }
  tile.ForEachIn(Rows<float>{strip.c.data + column, strip.c.stride},
                 [](Floats sum, float* at) HWY_ATTR { Write(sum, at); });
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

// The strips share the fetching of the next block. A lone strip is itself as fast as memory.
HWY_INLINE int64_t UpcomingStep(const PackedLayout& layout, int64_t rows) {
  const int64_t round_bytes = kUnroll * kPanelColumns * layout.element_bytes();
  return rows <= kTileRows ? 0 : std::min(kLineBytes, CeilDiv(round_bytes * kTileRows, rows));
}

// All rows times the block of b that starts at row `k` and covers `columns`.
void MultiplyBlock(const PackedLayout& layout, const Product& product, int64_t k, Range columns,
                   const std::byte* next_block) {
  const int64_t depth = std::min(layout.BlockEnd(k), product.depth) - k;
  const bool first = k == product.first_depth;
  const bool last = k + depth == product.depth;
  const Activation& activation = product.activation;
  const bool calls_function = last && activation.function != Activation::Function::kNone;
  const bool clamps = last && !calls_function && activation.clamps();
  const Rows<float> c = product.c.From(0, columns.begin - product.columns.begin);
  // Later blocks add to what the earlier ones left in c.
  const Rows<const float> addend = first ? product.addend.From(0, columns.begin) : c;

  Strip strip{.a = {},
              .b = reinterpret_cast<const float*>(product.b + layout.Offset(k, columns.begin)),
              .panel_stride = layout.BlockDepthAt(k) * (layout.bf16() ? kLanes : kPanelColumns),
              .c = {},
              .columns = columns.size(),
              .depth = depth,
              .bias = first && product.bias ? product.bias + columns.begin : nullptr,
              .addend = {},
              .addend_columns = first ? product.addend_columns - columns.begin : columns.size(),
              .upcoming = next_block,
              .upcoming_step = UpcomingStep(layout, product.rows),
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
    strip.upcoming += strip.upcoming_step * (depth / kUnroll);
    row += rows;
  }
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(MultiplyBlock);

void Gemm(const PackedLayout& layout, const Product& product) {
  if (product.columns.empty() || product.rows == 0) return;
  // A block of b stays in half of the second-level cache while all of a's rows pass it. If a fits
  // there too, blocks are small, so that each is fetched while the one before it is in use.
  const bool a_fits = product.rows * product.depth * int64_t{sizeof(float)} <= CacheBytes() / 2;
  const int64_t panel_bytes =
      layout.block_depth() * layout.panel_columns() * layout.element_bytes();
  const int64_t panels = CeilDiv(product.columns.size(), layout.panel_columns());
  const int64_t blocks =
      CeilDiv(panels * panel_bytes, CacheBytes() / (a_fits && product.rows > kTileRows ? 16 : 2));
  const int64_t width = CeilDiv(panels, blocks) * layout.panel_columns();
  for (int64_t column = product.columns.begin; column < product.columns.end; column += width) {
    const Range columns{column, std::min(column + width, product.columns.end)};
    for (int64_t k = product.first_depth; k < product.depth; k = layout.BlockEnd(k)) {
      const int64_t next_k = layout.BlockEnd(k);
      const int64_t next = next_k < product.depth
                               ? layout.Offset(next_k, column)
                               : layout.Offset(product.first_depth, column + width);
      HWY_DYNAMIC_DISPATCH(MultiplyBlock)(layout, product, k, columns, product.b + next);
    }
  }
}

}  // namespace nightbench::kernels
#endif
