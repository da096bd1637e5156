#include "kernels/gemm/pack.h"

#include <algorithm>

#include "kernels/base/cpu.h"
#include "kernels/rows/copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/pack.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/gemm/microkernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

void PackPanel(Strided<const float> from, int64_t depth, int64_t columns, bool bf16, float* to) {
  if (!bf16 && from.column_stride != 1 && columns == kPanelColumns)
    return Copy<float>(from, {to, kPanelColumns}, depth, columns);
  constexpr int64_t kBand = 64;
  HWY_ALIGN float band[kBand * kPanelColumns];
  if (columns < kPanelColumns) std::ranges::fill(band, 0.0F);
  for (int64_t first = 0; first < depth; first += kBand) {
    const int64_t rows = std::min(kBand, depth - first);
    Rows<const float> source{&from(first, 0), from.row_stride};
    if (from.column_stride != 1 || columns < kPanelColumns) {
      Copy<float>(from.From(first, 0), {band, kPanelColumns}, rows, columns);
      source = {band, kPanelColumns};
    }
    for (int64_t row = 0; row < rows; ++row) {
      Floats halves[2];
      ReadPanelRow<false>(source[row], halves);
      if (bf16) {
        WritePanelRow<true>({RoundToBf16(halves[0]), RoundToBf16(halves[1])}, to);
      } else {
        WritePanelRow<false>(halves, to);
      }
      to += bf16 ? kLanes : kPanelColumns;
    }
  }
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(PackPanel);

PackedLayout::PackedLayout(int64_t depth, int64_t columns, bool bf16, bool is_scaled)
    : depth_(depth),
      columns_(columns),
      bf16_(bf16),
      is_scaled_(is_scaled),
      panel_columns_(2 * VectorLanes()),
      padded_columns_(RoundUp(columns, panel_columns_)),
      blocks_(CeilDiv(depth, kMaxBlockDepth)),
      block_depth_(blocks_ <= 1 ? depth : RoundUp(CeilDiv(depth, blocks_), 16)) {}

void PackMatrix(const PackedLayout& layout, Strided<const float> matrix, std::byte* packed) {
  for (int64_t column = 0; column < layout.columns(); column += layout.panel_columns()) {
    const int64_t columns = std::min(layout.panel_columns(), layout.columns() - column);
    for (int64_t row = 0; row < layout.depth(); row += layout.block_depth()) {
      auto* panel = reinterpret_cast<float*>(packed + layout.Offset(row, column));
      HWY_DYNAMIC_DISPATCH(PackPanel)
      (matrix.From(row, column), layout.BlockDepthAt(row), columns, layout.bf16(), panel);
    }
  }
}

}  // namespace nightbench::kernels
#endif
