#include "kernels/gemm/pack.h"

#include <algorithm>
#include <cstring>

#include "kernels/gemm/pairing.h"
#include "kernels/rows/copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/pack.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

using HalfTag = hn::Repartition<uint16_t, FloatTag>;

// Two vectors' worth of a row.
HWY_INLINE hn::Vec<HalfTag> ReadAsBf16(const Bf16* from) {
  return hn::LoadU(HalfTag(), &from->bits);
}
HWY_INLINE hn::Vec<HalfTag> ReadAsBf16(const float* from) {
  return hn::BitCast(HalfTag(),
                     hn::OrderedDemote2To(Bf16PairTag(), Read(from), Read(from + kLanes)));
}

// Some rows as wide as a panel. An odd one at the end of a depth group gets zeros beside it.
template <class From>
HWY_INLINE void PackRows(const Microkernel& kernel, Rows<const From> from, int64_t rows,
                         OutputPointer to) {
  const int64_t width = kernel.panel_columns;
  for (int64_t at = 0; at < width; at += 2 * kLanes) {
    if (kernel.depth_group == 2) {
      for (int64_t row = 0; row < rows; row += 2) {
        const auto even = ReadAsBf16(from[row] + at);
        const auto odd = row + 1 < rows ? ReadAsBf16(from[row + 1] + at) : hn::Zero(HalfTag());
        hn::StoreInterleaved2(even, odd, HalfTag(), &to.As<Bf16>()[row * width + 2 * at].bits);
      }
      continue;
    }
    for (int64_t row = 0; row < rows; ++row) {
      Floats values[2];
      Read(from[row] + at, values);
      const OutputPointer place = to + (row * width + at);
      to.element == Element::kBf16 ? Write(values, place.As<Bf16>())
                                   : Write(values, place.As<float>());
    }
  }
}

template <class From>
HWY_NOINLINE void PackPanelFrom(const Microkernel& kernel, Strided<const From> from, int64_t depth,
                                int64_t columns, OutputPointer to) {
  const int64_t width = kernel.panel_columns;
  if (columns == width && from.column_stride == 1)
    return PackRows<From>(kernel, {from.data, from.row_stride}, depth, to);
  // Each depth group is one word on both sides, so the panel is a transpose of words.
  constexpr int64_t kGroup = 4 / sizeof(From);
  if (from.row_stride == 1 && to.element == kElementOf<From> && kernel.depth_group == kGroup &&
      depth % kGroup == 0 && from.column_stride % kGroup == 0) {
    if (columns < width) std::fill_n(to.As<From>(), depth * width, From{});
    return kernels::Transpose(
        {reinterpret_cast<const float*>(from.data), from.column_stride / kGroup},
        {to.As<float>(), width}, depth / kGroup, columns);
  }
  constexpr int64_t kBandRows = 64;
  constexpr int64_t kWidestPanel = 64;
  HWY_ALIGN From band[kBandRows * kWidestPanel];
  if (columns < width) std::fill_n(band, std::min(depth, kBandRows) * width, From{});
  for (int64_t first = 0; first < depth; first += kBandRows) {
    const int64_t rows = std::min(kBandRows, depth - first);
    Copy<From>(from.From(first, 0), {band, width}, rows, columns);
    PackRows<From>(kernel, {band, width}, rows, to + first * width);
  }
}

void PackPanel(const Microkernel& kernel, InputMatrix from, int64_t depth, int64_t columns,
               OutputPointer to) {
  from.data.Visit([&]<class From>(const From* data) {
    PackPanelFrom<From>(kernel, {data, from.row_stride, from.column_stride}, depth, columns, to);
  });
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(PackPanel);

void PackPanel(const PackedLayout& layout, int64_t column, InputMatrix from, std::byte* packed) {
  const Microkernel& kernel = layout.kernel();
  std::byte* panel = packed + layout.Offset(0, column);
  HWY_DYNAMIC_DISPATCH(PackPanel)
  (kernel, from, layout.depth(), std::min(kernel.panel_columns, layout.columns() - column),
   {panel, kernel.weights});
  std::fill(panel + layout.Offset(RoundUp(layout.depth(), kernel.depth_group), 0),
            panel + layout.panel_bytes(), std::byte{0});
}

void FinishPacking(const PackedLayout& layout, std::byte* packed) {
  if (layout.kernel().pairing.pairs()) ScaleRightForPairing(layout, packed);
}

void PackMatrix(const PackedLayout& layout, InputMatrix matrix, std::byte* packed) {
  for (int64_t column = 0; column < layout.columns(); column += layout.panel_columns())
    PackPanel(layout, column, matrix.From(0, column), packed);
  FinishPacking(layout, packed);
}

}  // namespace nightbench::kernels
#endif
