#include "kernels/prepared/scale.h"

#include <algorithm>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/prepared/scale.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/prepared/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

// The power of two at or under the largest value. It is 0 where all are zero or subnormal.
HWY_INLINE Floats MagnitudeOf(Floats largest) { return hn::And(largest, Splat(kInfinity)); }

HWY_INLINE Floats ReciprocalOf(Floats magnitude) {
  return hn::IfThenElseZero(hn::Gt(magnitude, Splat(0)), hn::Div(Splat(1), magnitude));
}

void MeasureColumns(Rows<const float> in, int64_t rows, int64_t columns, float* magnitudes,
                    float* reciprocals) {
  std::fill_n(magnitudes, RoundUp(columns, kLanes), 0.0F);
  for (int64_t row = 0; row < rows; row += 2) {
    const float* next = in[std::min(row + 1, rows - 1)];
    for (int64_t at = 0; at < columns; at += kLanes) {
      const Floats larger = hn::Max(hn::Abs(Read(in[row] + at)), hn::Abs(Read(next + at)));
      Write(hn::Max(larger, Read(magnitudes + at)), magnitudes + at);
    }
  }
  for (int64_t at = 0; at < columns; at += kLanes) {
    const Floats magnitude = MagnitudeOf(Read(magnitudes + at));
    Write(magnitude, magnitudes + at);
    Write(ReciprocalOf(magnitude), reciprocals + at);
  }
}

template <bool kBf16>
HWY_INLINE void MeasureRows(const float* panel, int64_t depth, int64_t panels, float* magnitudes,
                            float* reciprocals) {
  Floats largest[kMaxBlockDepth];
  std::fill_n(largest, depth, Splat(0));
  for (; panels > 0; --panels) {
    for (int64_t k = 0; k < depth; ++k, panel += kPanelRowSize<kBf16>) {
      Floats row[2];
      ReadPanelRow<kBf16>(panel, row);
      largest[k] = hn::Max(largest[k], hn::Max(hn::Abs(row[0]), hn::Abs(row[1])));
    }
  }
  for (int64_t k = 0; k < depth; ++k) {
    const Floats magnitude = MagnitudeOf(hn::MaxOfLanes(FloatTag(), largest[k]));
    magnitudes[k] = hn::GetLane(magnitude);
    reciprocals[k] = hn::GetLane(ReciprocalOf(magnitude));
  }
}

// The columns of one panel, which is first shown whole and then scaled.
template <bool kBf16>
class ColumnScaler {
 public:
  HWY_INLINE ColumnScaler() : halves_{Splat(0), Splat(0)} {}

  HWY_INLINE void Measure(const float* panel, int64_t depth, const float* row_factors) {
    for (int64_t k = 0; k < depth; ++k) {
      Floats row[2];
      ReadPanelRow<kBf16>(panel + k * kPanelRowSize<kBf16>, row);
#pragma GCC unroll 2
      for (int i = 0; i < 2; ++i)
        halves_[i] = hn::Max(halves_[i], hn::Abs(hn::Mul(row[i], Splat(row_factors[k]))));
    }
  }

  HWY_INLINE void Settle(float* magnitudes) {
#pragma GCC unroll 2
    for (int i = 0; i < 2; ++i) {
      Write(MagnitudeOf(halves_[i]), magnitudes + i * kLanes);
      halves_[i] = ReciprocalOf(MagnitudeOf(halves_[i]));
    }
  }

  HWY_INLINE void Scale(const float* panel, int64_t depth, const float* row_factors, float* to) {
    for (int64_t k = 0; k < depth; ++k) {
      Floats row[2];
      ReadPanelRow<kBf16>(panel + k * kPanelRowSize<kBf16>, row);
#pragma GCC unroll 2
      for (int i = 0; i < 2; ++i)
        row[i] = hn::Mul(hn::Mul(row[i], Splat(row_factors[k])), halves_[i]);
      WritePanelRow<kBf16>(row, to + k * kPanelRowSize<kBf16>);
    }
  }

 private:
  Floats halves_[2];  // The largest values, and once settled the factors.
};

HWY_FLATTEN void ScalePanel(const float* panel, int64_t depth, const float* row_factors, float* to,
                            float* column_magnitudes) {
  ColumnScaler<false> scaler;
  scaler.Measure(panel, depth, row_factors);
  scaler.Settle(column_magnitudes);
  scaler.Scale(panel, depth, row_factors, to);
}

template <bool kBf16>
HWY_NOINLINE void ScaleMatrixOf(const PackedLayout& layout, std::byte* packed) {
  const auto at = [&](int64_t offset) { return reinterpret_cast<float*>(packed + offset); };
  std::vector<float> reciprocals(layout.depth());
  for (int64_t k = 0; k < layout.depth(); k = layout.BlockEnd(k)) {
    MeasureRows<kBf16>(at(layout.Offset(k, 0)), layout.BlockDepthAt(k),
                       layout.padded_columns() / kPanelColumns, at(layout.RowMagnitudeOffset(k)),
                       &reciprocals[k]);
  }
  for (int64_t column = 0; column < layout.columns(); column += kPanelColumns) {
    ColumnScaler<kBf16> scaler;
    for (int64_t k = 0; k < layout.depth(); k = layout.BlockEnd(k))
      scaler.Measure(at(layout.Offset(k, column)), layout.BlockDepthAt(k), &reciprocals[k]);
    scaler.Settle(at(layout.ColumnMagnitudeOffset(column)));
    for (int64_t k = 0; k < layout.depth(); k = layout.PieceEnd(k)) {
      float* piece = at(layout.Offset(k, column));
      scaler.Scale(piece, layout.PieceEnd(k) - k, &reciprocals[k], piece);
      SumCrossTerms(layout.PieceEnd(k) - k, at(layout.CrossTermOffset(k, column)),
                    [&](int64_t row, Floats(&halves)[2]) HWY_ATTR {
                      ReadPanelRow<kBf16>(piece + row * kPanelRowSize<kBf16>, halves);
                    });
    }
  }
}

void ScaleMatrix(const PackedLayout& layout, std::byte* packed) {
  (layout.bf16() ? ScaleMatrixOf<true> : ScaleMatrixOf<false>)(layout, packed);
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(MeasureColumns);
HWY_EXPORT(ScalePanel);
HWY_EXPORT(ScaleMatrix);

void MeasureColumns(Rows<const float> in, int64_t rows, int64_t columns, float* magnitudes,
                    float* reciprocals) {
  HWY_DYNAMIC_DISPATCH(MeasureColumns)(in, rows, columns, magnitudes, reciprocals);
}

void ScalePanel(const float* panel, int64_t depth, const float* row_factors, float* to,
                float* column_magnitudes) {
  HWY_DYNAMIC_DISPATCH(ScalePanel)(panel, depth, row_factors, to, column_magnitudes);
}

void ScaleMatrix(const PackedLayout& layout, std::byte* packed) {
  if (layout.is_scaled()) HWY_DYNAMIC_DISPATCH(ScaleMatrix)(layout, packed);
}

}  // namespace nightbench::kernels
#endif
