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

// Calls transform(values, column) on two vectors at a time, and on single ones at a ragged end. The
// last overlaps its neighbour, and is computed first so that in place works.
template <class In, class Out, class Transform>
HWY_NOINLINE HWY_FLATTEN void MapRows(Rows<const In> in, Rows<Out> out, int64_t rows,
                                      int64_t columns, Transform transform) {
  const int64_t in_twos =
      (columns - (columns % kLanes > 0 ? kLanes : 0)) / (2 * kLanes) * 2 * kLanes;
  for (int64_t row = 0; row < rows; ++row) {
    const In* from = in[row];
    Out* to = out[row];
    for (int64_t at = 0; at < in_twos; at += 2 * kLanes) {
      Floats values[2];
      Read(from + at, values);
      transform(values, at);
      Write(values, to + at);
    }
    if (in_twos == columns) continue;
    FillRow(to + in_twos, columns - in_twos, [&](int64_t at) HWY_ATTR {
      Floats values[] = {Read(from + in_twos + at)};
      transform(values, in_twos + at);
      return values[0];
    });
  }
}

// Rows that adjoin are one long row, to a transform that does not ask for the column.
HWY_INLINE void JoinRows(int64_t in_stride, int64_t out_stride, int64_t& rows, int64_t& columns) {
  if (in_stride == columns && out_stride == columns) columns *= std::exchange(rows, 1);
}

// A transform that calls function(value, column) on each vector.
template <class Function>
HWY_INLINE auto OnEach(Function function) {
  return [function]<size_t kCount>(Floats(&values)[kCount], int64_t at) HWY_ATTR {
#pragma GCC unroll 2
    for (size_t i = 0; i < kCount; ++i) values[i] = function(values[i], at + i * kLanes);
  };
}

template <class In, class Out>
void AffineRows(const Affine& affine, Rows<const In> in, Rows<Out> out, int64_t rows,
                int64_t columns) {
  const auto map = [&](auto function) {
    MapRows(in, out, rows, columns,
            OnEach([function, low = affine.low, high = affine.high](Floats x, int64_t at)
                       HWY_ATTR { return Clamp(function(x, at), Splat(low), Splat(high)); }));
  };
  const float* scale = affine.scale;
  const float* shift = affine.shift;
  if (!scale) JoinRows(in.stride, out.stride, rows, columns);
  if (shift) {
    map([=](Floats x, int64_t at)
            HWY_ATTR { return hn::MulAdd(x, Read(scale + at), Read(shift + at)); });
  } else if (scale) {
    map([=](Floats x, int64_t at) HWY_ATTR { return hn::Mul(x, Read(scale + at)); });
  } else if (affine.clamps()) {
    map([](Floats x, int64_t) HWY_ATTR { return x; });
  } else {
    MapRows(in, out, rows, columns, [](auto&, int64_t) {});
  }
  if constexpr (std::is_same_v<Out, float>) {
    if (affine.rounding == Precision::kBf16)
      MapRows<float>(out, out, rows, columns,
                     OnEach([](Floats x, int64_t) HWY_ATTR { return RoundToBf16(x); }));
  }
}

void ApplyAffine(const Affine& affine, InputRows in, OutputRows out, int64_t rows,
                 int64_t columns) {
  Visit(in, [&](auto from) {
    Visit(out, [&](auto to) { AffineRows(affine, from, to, rows, columns); });
  });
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

// x times the logistic function of x * polynomial(x^2), which is the form of both kinds of GELU.
template <size_t kCount, class... Coefficients>
HWY_INLINE void TimesLogisticsOfPolynomial(Floats (&x)[kCount], Coefficients... coefficients) {
  Floats arguments[kCount];
#pragma GCC unroll 8
  for (size_t i = 0; i < kCount; ++i)
    arguments[i] = hn::Mul(x[i], Polynomial(hn::Mul(x[i], x[i]), coefficients...));
  TimesLogistics(arguments, x);
}

// A minimax fit, within 7e-8 of x * Phi(x). Beyond the fit the polynomial only grows.
template <size_t kCount>
HWY_INLINE void Gelus(Floats (&x)[kCount]) {
  TimesLogisticsOfPolynomial(x, 3.61870861e-09F, -2.67292861e-07F, 7.94621186e-06F,
                             -1.10555782e-04F, -6.59098316e-05F, 7.26678231e-02F, 1.59576899F);
}

// (1 + tanh(u)) / 2 is the logistic function of 2u.
template <size_t kCount>
HWY_INLINE void TanhGelus(Floats (&x)[kCount]) {
  constexpr float kSlope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  TimesLogisticsOfPolynomial(x, 0.044715F * kSlope, kSlope);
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

void Activate(const Activation& activation, Rows<const float> in, OutputRows out, int64_t rows,
              int64_t columns) {
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  JoinRows(in.stride, out.stride, rows, columns);
  const auto transform = [&](auto vectors) {
    Visit(out, [&](auto to) { MapRows(in, to, rows, columns, vectors); });
  };
  const auto map = [&](auto function) {
    transform(OnEach([function](Floats x, int64_t) HWY_ATTR { return function(x); }));
  };
  const Affine clamp{.low = activation.low, .high = activation.high};
  switch (activation.function) {
    case Activation::Function::kNone:
      return HWY_NAMESPACE::ApplyAffine(clamp, in, out, rows, columns);
    case Activation::Function::kSigmoid:
      map([](Floats x) HWY_ATTR { return Logistic(x); });
      break;
    case Activation::Function::kSwish:
      transform([](auto& values, int64_t) HWY_ATTR { TimesLogistics(values, values); });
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
      transform([](auto& values, int64_t) HWY_ATTR { Gelus(values); });
      break;
    case Activation::Function::kGeluTanh:
      transform([](auto& values, int64_t) HWY_ATTR { TanhGelus(values); });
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
  if (clamp.clamps()) HWY_NAMESPACE::ApplyAffine(clamp, out, out, rows, columns);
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
  const auto zip = [function](const float* left, const float* right, float* to,
                              int64_t count) HWY_ATTR {
    FillRow(to, count,
            [=](int64_t at) HWY_ATTR { return function(Read(left + at), Read(right + at)); });
  };
  if (a.column_stride == 1 && b.column_stride == 1) {
    for (int64_t row = 0; row < rows; ++row) zip(&a(row, 0), &b(row, 0), out[row], columns);
    return;
  }
  HWY_ALIGN float pieces[2][kPiece];
  for (float* piece : pieces) Write(Splat(1), piece);  // A short row leaves spare lanes.
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t first = 0; first < columns; first += kPiece) {
      const int64_t count = std::min(kPiece, columns - first);
      zip(Contiguous(a.From(row, first), count, pieces[0]),
          Contiguous(b.From(row, first), count, pieces[1]), out[row] + first, count);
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

void Activate(const Activation& activation, Rows<const float> in, OutputRows out, int64_t rows,
              int64_t columns) {
  HWY_DYNAMIC_DISPATCH(Activate)(activation, in, out, rows, columns);
}

void ApplyAffine(const Affine& affine, InputRows in, OutputRows out, int64_t rows,
                 int64_t columns) {
  HWY_DYNAMIC_DISPATCH(ApplyAffine)(affine, in, out, rows, columns);
}

void Binary(BinaryOp op, Strided<const float> a, Strided<const float> b, Rows<float> out,
            int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(Binary)(op, a, b, out, rows, columns);
}

}  // namespace nightbench::kernels
#endif
