#include "kernels/rows/elementwise.h"

#include <algorithm>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rows/elementwise.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

template <class Function>
HWY_NOINLINE void MapRows(Rows<const float> in, Rows<float> out, int64_t rows, int64_t columns,
                          Function function) {
  if (in.stride == columns && out.stride == columns) columns *= std::exchange(rows, 1);
  for (int64_t row = 0; row < rows; ++row) {
    const float* from = in[row];
    FillRow(out[row], columns, [&](int64_t at) HWY_ATTR { return function(Read(from + at)); });
  }
}

template <bool kScale, bool kShift, bool kRound>
HWY_NOINLINE void AffineRows(Affine affine, Rows<const float> in, Rows<float> out, int64_t rows,
                             int64_t columns) {
  const Floats low = Splat(affine.low);
  const Floats high = Splat(affine.high);
  for (int64_t row = 0; row < rows; ++row) {
    const float* from = in[row];
    FillRow(out[row], columns, [&](int64_t at) HWY_ATTR {
      Floats x = Read(from + at);
      if constexpr (kScale) x = hn::Mul(x, Read(affine.scale + at));
      if constexpr (kShift) x = hn::Add(x, Read(affine.shift + at));
      x = Clamp(x, low, high);
      return kRound ? RoundToBf16(x) : x;
    });
  }
}

void ApplyAffine(const Affine& affine, Rows<const float> in, Rows<float> out, int64_t rows,
                 int64_t columns) {
  constexpr decltype(&AffineRows<false, false, false>) kVariants[2][2][2] = {
      {{AffineRows<false, false, false>, AffineRows<false, false, true>},
       {AffineRows<false, true, false>, AffineRows<false, true, true>}},
      {{AffineRows<true, false, false>, AffineRows<true, false, true>},
       {AffineRows<true, true, false>, AffineRows<true, true, true>}}};
  kVariants[affine.scale != nullptr][affine.shift != nullptr][affine.round_to_bf16](affine, in, out,
                                                                                    rows, columns);
}

void Activate(const Activation& activation, Rows<const float> in, Rows<float> out, int64_t rows,
              int64_t columns) {
  const auto map = [&](auto function) {
    MapRows(in, out, rows, columns, function);
    in = out;
  };
  switch (activation.function) {
    case Activation::Function::kNone:
      break;
    case Activation::Function::kSigmoid:
      map([](Floats x) HWY_ATTR { return hn::Div(Splat(1), LogisticDivisor(x)); });
      break;
    case Activation::Function::kSwish:
      map([](Floats x) HWY_ATTR { return hn::Div(x, LogisticDivisor(x)); });
      break;
  }
  if (activation.clamps() || in.data != out.data) {
    AffineRows<false, false, false>({.low = activation.low, .high = activation.high}, in, out, rows,
                                    columns);
  }
}

// Strided operands are gathered a piece at a time, so that one vector loop serves all of them.
constexpr int64_t kPiece = 256;

HWY_INLINE const float* Contiguous(Strided<const float> from, int64_t count, float* piece) {
  if (from.column_stride == 1) return from.data;
  if (from.column_stride == 0) {
    FillRow(piece, count, [value = Splat(*from.data)](int64_t) HWY_ATTR { return value; });
  } else {
    for (int64_t column = 0; column < count; ++column) piece[column] = from(0, column);
  }
  return piece;
}

template <class Function>
HWY_NOINLINE void ZipRows(Strided<const float> a, Strided<const float> b, Rows<float> out,
                          int64_t rows, int64_t columns, Function function) {
  HWY_ALIGN float pieces[2][kPiece] = {};
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t first = 0; first < columns; first += kPiece) {
      const int64_t count = std::min(kPiece, columns - first);
      const float* left = Contiguous(a.From(row, first), count, pieces[0]);
      const float* right = Contiguous(b.From(row, first), count, pieces[1]);
      FillRow(out[row] + first, count,
              [&](int64_t at) HWY_ATTR { return function(Read(left + at), Read(right + at)); });
    }
  }
}

void Binary(BinaryOp op, Strided<const float> a, Strided<const float> b, Rows<float> out,
            int64_t rows, int64_t columns) {
  const auto zip = [&](auto function) { ZipRows(a, b, out, rows, columns, function); };
  switch (op) {
    case BinaryOp::kAdd:
      return zip([](Floats x, Floats y) HWY_ATTR { return hn::Add(x, y); });
    case BinaryOp::kSub:
      return zip([](Floats x, Floats y) HWY_ATTR { return hn::Sub(x, y); });
    case BinaryOp::kMul:
      return zip([](Floats x, Floats y) HWY_ATTR { return hn::Mul(x, y); });
    case BinaryOp::kDiv:
      return zip([](Floats x, Floats y) HWY_ATTR { return hn::Div(x, y); });
  }
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(Activate);
HWY_EXPORT(ApplyAffine);
HWY_EXPORT(Binary);

void Activate(const Activation& activation, Rows<const float> in, Rows<float> out, int64_t rows,
              int64_t columns) {
  HWY_DYNAMIC_DISPATCH(Activate)(activation, in, out, rows, columns);
}

void ApplyAffine(const Affine& affine, Rows<const float> in, Rows<float> out, int64_t rows,
                 int64_t columns) {
  HWY_DYNAMIC_DISPATCH(ApplyAffine)(affine, in, out, rows, columns);
}

void Binary(BinaryOp op, Strided<const float> a, Strided<const float> b, Rows<float> out,
            int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(Binary)(op, a, b, out, rows, columns);
}

}  // namespace nightbench::kernels
#endif
