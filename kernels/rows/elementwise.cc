#include "kernels/rows/elementwise.h"

#include <algorithm>
#include <numbers>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rows/elementwise.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/contrib/math/math-inl.h>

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

// It takes a tenth of some models' time, so three vectors go through it together.
HWY_NOINLINE HWY_FLATTEN void SwishRows(Rows<const float> in, Rows<float> out, int64_t rows,
                                        int64_t columns) {
  if (in.stride == columns && out.stride == columns) columns *= std::exchange(rows, 1);
  // What is left of a row is nothing, or at least a vector.
  const int64_t together =
      (columns - (columns % kLanes > 0 ? kLanes : 0)) / (3 * kLanes) * 3 * kLanes;
  for (int64_t row = 0; row < rows; ++row) {
    const float* from = in[row];
    float* to = out[row];
    for (int64_t at = 0; at < together; at += 3 * kLanes) {
      Floats x[] = {Read(from + at), Read(from + at + kLanes), Read(from + at + 2 * kLanes)};
      TimesLogistics(x, x);
#pragma GCC unroll 3
      for (int i = 0; i < 3; ++i) Write(x[i], to + at + i * kLanes);
    }
    if (together == columns) continue;
    FillRow(to + together, columns - together, [&](int64_t at) HWY_ATTR {
      const Floats x = Read(from + together + at);
      return hn::Mul(x, Logistic(x));
    });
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

// The coefficients go from the highest power down.
template <class... Rest>
HWY_INLINE Floats Polynomial(Floats x, float first, Rest... rest) {
  Floats sum = Splat(first);
  ((sum = hn::MulAdd(sum, x, Splat(rest))), ...);
  return sum;
}

// Near 0 the closed forms of tanh and erf cancel, so their Taylor series take over.
HWY_INLINE Floats Tanh(Floats x) {
  const Floats series =
      Polynomial(hn::Mul(x, x), 62.0F / 2835, -17.0F / 315, 2.0F / 15, -1.0F / 3, 1.0F);
  const Floats far = hn::MulSub(Splat(2), Logistic(hn::Add(x, x)), Splat(1));
  return hn::IfThenElse(hn::Lt(hn::Abs(x), Splat(0.3F)), hn::Mul(x, series), far);
}

// erfc(x) for x >= 0, to within 3e-7: formula 7.1.26 of Abramowitz and Stegun.
HWY_INLINE Floats ErfcOfPositive(Floats x) {
  const Floats t = hn::Div(Splat(1), hn::MulAdd(x, Splat(0.3275911F), Splat(1)));
  const Floats sum =
      Polynomial(t, 1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F);
  return hn::Mul(hn::Mul(sum, t), ExpOfNegative(hn::Neg(hn::Mul(x, x))));
}

HWY_INLINE Floats Erf(Floats x) {
  const Floats series = Polynomial(hn::Mul(x, x), 1.0F / 216, -1.0F / 42, 0.1F, -1.0F / 3, 1.0F);
  const Floats near = hn::Mul(hn::Mul(x, Splat(2 * std::numbers::inv_sqrtpi_v<float>)), series);
  const Floats far = hn::CopySignToAbs(hn::Sub(Splat(1), ErfcOfPositive(hn::Abs(x))), x);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), Splat(0.4F)), near, far);
}

HWY_INLINE Floats Gelu(Floats x) {
  const Floats scaled = hn::Mul(hn::Abs(x), Splat(std::numbers::sqrt2_v<float> / 2));
  const Floats tail = hn::Mul(ErfcOfPositive(scaled), Splat(0.5F));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, Splat(0)), tail, hn::Sub(Splat(1), tail)));
}

// (1 + tanh(u)) / 2 is the logistic function of 2u.
HWY_INLINE Floats GeluTanh(Floats x) {
  constexpr float kSlope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return hn::Mul(x, Logistic(hn::Mul(x, Polynomial(hn::Mul(x, x), 0.044715F * kSlope, kSlope))));
}

// As a square, so that it reaches both ends of float32's range.
HWY_INLINE Floats Exp(Floats x) {
  const Floats root = ExpInRange(Clamp(hn::Mul(x, Splat(0.5F)), Splat(-80), Splat(80)));
  return hn::Mul(root, root);
}

// Highway's is for positive, finite values. The root of the others is their logarithm, except at 0.
HWY_INLINE Floats Logarithm(Floats x) {
  const auto is_in_range = hn::And(hn::Gt(x, Splat(0)), hn::IsFinite(x));
  const Floats otherwise = hn::IfThenElse(hn::Eq(x, Splat(0)), Splat(-kInfinity), hn::Sqrt(x));
  return hn::IfThenElse(is_in_range, hn::Log(FloatTag(), x), otherwise);
}

HWY_INLINE Floats HardSigmoid(Floats x, float alpha, float beta) {
  return Clamp(Polynomial(x, alpha, beta), Splat(0), Splat(1));
}

void Activate(const Activation& activation, Rows<const float> in, Rows<float> out, int64_t rows,
              int64_t columns) {
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  const auto map = [&](auto function) {
    MapRows(in, out, rows, columns, function);
    in = out;
  };
  switch (activation.function) {
    case Activation::Function::kNone:
      break;
    case Activation::Function::kSigmoid:
      map([](Floats x) HWY_ATTR { return Logistic(x); });
      break;
    case Activation::Function::kSwish:
      SwishRows(in, out, rows, columns);
      in = out;
      break;
    case Activation::Function::kTanh:
      map([](Floats x) HWY_ATTR { return Tanh(x); });
      break;
    case Activation::Function::kLeakyRelu:
      map([alpha](Floats x) HWY_ATTR {
        return hn::IfThenElse(hn::Lt(x, Splat(0)), hn::Mul(x, Splat(alpha)), x);
      });
      break;
    case Activation::Function::kHardSigmoid:
      map([alpha, beta](Floats x) HWY_ATTR { return HardSigmoid(x, alpha, beta); });
      break;
    case Activation::Function::kHardSwish:
      map([](Floats x) HWY_ATTR { return hn::Mul(x, HardSigmoid(x, 1.0F / 6, 0.5F)); });
      break;
    case Activation::Function::kGelu:
      map([](Floats x) HWY_ATTR { return Gelu(x); });
      break;
    case Activation::Function::kGeluTanh:
      map([](Floats x) HWY_ATTR { return GeluTanh(x); });
      break;
    case Activation::Function::kErf:
      map([](Floats x) HWY_ATTR { return Erf(x); });
      break;
    case Activation::Function::kExp:
      map([](Floats x) HWY_ATTR { return Exp(x); });
      break;
    case Activation::Function::kLog:
      map([](Floats x) HWY_ATTR { return Logarithm(x); });
      break;
    case Activation::Function::kSqrt:
      map([](Floats x) HWY_ATTR { return hn::Sqrt(x); });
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
  HWY_ALIGN float pieces[2][kPiece];
  for (float* piece : pieces) Write(Splat(1), piece);  // A short row leaves spare lanes.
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
