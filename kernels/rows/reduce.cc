#include "kernels/rows/reduce.h"

#include <algorithm>
#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rows/reduce.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

// Folds a row into one vector, in four chains that hide the latency of `step`.
template <class T, class Step, class Merge>
HWY_INLINE Floats FoldRow(const T* row, int64_t count, Floats start, Floats padding, Step step,
                          Merge merge) {
  Floats chains[4] = {start, start, start, start};
  int64_t at = 0;
  for (; at + 4 * kLanes <= count; at += 4 * kLanes) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) chains[i] = step(chains[i], Read(row + at + i * kLanes));
  }
  for (; at < count; at += kLanes) {
    chains[0] = step(chains[0], FirstLanes(Read(row + at), count - at, padding));
  }
  return merge(merge(chains[0], chains[1]), merge(chains[2], chains[3]));
}

template <class Merge>
HWY_INLINE Floats FoldRow(const float* row, int64_t count, Floats neutral, Merge merge) {
  return FoldRow(row, count, neutral, neutral, merge, merge);
}

// Writes value_at(row, column) over some rows of any type.
template <class RowValues>
HWY_INLINE void FillRows(OutputRows out, int64_t rows, int64_t columns,
                         const RowValues& values_of) {
  for (int64_t row = 0; row < rows; ++row) {
    const auto value_at = values_of(row);
    out.data.element == Element::kBf16 ? FillRow(out[row].As<Bf16>(), columns, value_at)
                                       : FillRow(out[row].As<float>(), columns, value_at);
  }
}

void ScaleRows(Rows<const float> in, std::span<const float> factors, OutputRows out,
               int64_t count) {
  FillRows(out, std::ssize(factors), count, [&](int64_t row) HWY_ATTR {
    return [from = in[row], factor = Splat(factors[row])](int64_t at)
               HWY_ATTR { return hn::Mul(Read(from + at), factor); };
  });
}

// out[column] = weight times the sum of term(element, column) down that column. Sums of a few rows
// go into sums of a few hundred, and those into the total, so that a long column keeps its digits.
template <class T, class Term>
HWY_NOINLINE void SumDownColumns(Rows<const T> in, int64_t rows, int64_t columns, float weight,
                                 float* out, Term term) {
  constexpr int64_t kFew = 14;
  constexpr int64_t kMany = 32 * kFew;
  constexpr int64_t kPiece = 1024;
  HWY_ALIGN float sums[kPiece];
  std::fill_n(out, columns, 0.0F);
  for (int64_t column = 0; column < columns; column += kPiece) {
    const int64_t width = std::min(kPiece, columns - column);
    for (int64_t band = 0; band < rows; band += kMany) {
      std::fill_n(sums, RoundUp(width, kLanes), 0.0F);
      for (int64_t first = band; first < std::min(rows, band + kMany); first += kFew) {
        const int64_t end = std::min(rows, first + kFew);
        for (int64_t at = column; at < column + width; at += kLanes) {
          Floats sum = term(Read(in[first] + at), at);
          for (int64_t row = first + 1; row < end; ++row)
            sum = hn::Add(sum, term(Read(in[row] + at), at));
          Write(hn::Add(sum, Read(sums + at - column)), sums + at - column);
        }
      }
      FillRow(out + column, width, [&](int64_t at) HWY_ATTR {
        return hn::MulAdd(Read(sums + at), Splat(weight), Read(out + column + at));
      });
    }
  }
}

void WeighColumns(InputRows in, int64_t rows, int64_t columns, float weight, float* out) {
  Visit(in, [&](auto typed) {
    SumDownColumns(typed, rows, columns, weight, out, [](Floats x, int64_t) HWY_ATTR { return x; });
  });
}

void MomentsOfColumns(Rows<const float> in, const float* centres, int64_t rows, int64_t columns,
                      float* distances, float* squares) {
  const auto distance = [centres](Floats x, int64_t at)
                            HWY_ATTR { return hn::Sub(x, Read(centres + at)); };
  SumDownColumns(in, rows, columns, 1.0F / rows, distances, distance);
  SumDownColumns(in, rows, columns, 1.0F / rows, squares,
                 [distance](Floats x, int64_t at)
                     HWY_ATTR { return hn::Mul(distance(x, at), distance(x, at)); });
}

void Standardize(Rows<const float> in, const Standardization& columns_by, OutputRows out,
                 int64_t rows, int64_t columns) {
  FillRows(out, rows, columns, [&](int64_t row) HWY_ATTR {
    return [from = in[row], by = columns_by](int64_t at) HWY_ATTR {
      return hn::MulAdd(hn::Sub(Read(from + at), Read(by.centres + at)), Read(by.factors + at),
                        Read(by.shifts + at));
    };
  });
}

int64_t IndexOfMax(const float* row, int64_t count, bool mirrored) {
  const auto larger = [](Floats a, Floats b) HWY_ATTR { return hn::Max(a, b); };
  const auto smaller = [](Floats a, Floats b) HWY_ATTR { return hn::Min(a, b); };
  const float max = hn::ReduceMax(FloatTag(), FoldRow(row, count, Splat(-kInfinity), larger));
  const float min = mirrored
                        ? hn::ReduceMin(FloatTag(), FoldRow(row, count, Splat(kInfinity), smaller))
                        : kInfinity;
  const bool in_mirror = -min > max;
  const Floats target = Splat(in_mirror ? min : max);
  // A search with no early exit has no branch to mispredict.
  const hn::RebindToSigned<FloatTag> tag;
  auto found = hn::Set(tag, count - 1);
  for (int64_t at = 0; at < count; at += kLanes) {
    const auto equal = hn::RebindMask(tag, hn::Eq(Read(row + at), target));
    found = hn::Min(found, hn::IfThenElse(equal, hn::Iota(tag, at), found));
  }
  return hn::ReduceMin(tag, found) + (in_mirror ? count : 0);
}

// The sum of term(element) over a row, in every lane. term(padding) is 0.
template <class T, class Term>
HWY_INLINE Floats SumOfTerms(const T* row, int64_t count, Floats padding, Term term) {
  const auto add = [](Floats a, Floats b) HWY_ATTR { return hn::Add(a, b); };
  const auto step = [&](Floats sum, Floats x) HWY_ATTR { return hn::Add(sum, term(x)); };
  // Pieces are summed by themselves, so that a long row keeps its digits.
  constexpr int64_t kPiece = 4096;
  Floats sum = Splat(0);
  for (int64_t at = 0; at < count; at += kPiece)
    sum = add(sum, FoldRow(row + at, std::min(kPiece, count - at), Splat(0), padding, step, add));
  return hn::SumOfLanes(FloatTag(), sum);
}

float SumOfRow(const float* row, int64_t count) {
  return hn::GetLane(SumOfTerms(row, count, Splat(0), [](Floats x) HWY_ATTR { return x; }));
}

// 1 / the root of (the mean square of the row's distance from `centre`, plus epsilon).
template <class T>
HWY_INLINE Floats InverseDeviation(const T* row, int64_t count, Floats centre, float epsilon) {
  const Floats squares = SumOfTerms(row, count, centre, [&](Floats x) HWY_ATTR {
    return hn::Mul(hn::Sub(x, centre), hn::Sub(x, centre));
  });
  return Splat(1 / std::sqrt(hn::GetLane(squares) / count + epsilon));
}

template <class T>
void RmsNormOf(Rows<const T> in, const float* scale, float epsilon, OutputRows out, int64_t rows,
               int64_t columns) {
  FillRows(out, rows, columns, [&](int64_t row) HWY_ATTR {
    const T* from = in[row];
    return [=, factor = InverseDeviation(from, columns, Splat(0), epsilon)](int64_t at)
               HWY_ATTR { return hn::Mul(hn::Mul(Read(from + at), factor), Read(scale + at)); };
  });
}

void RmsNorm(InputRows in, const float* scale, float epsilon, OutputRows out, int64_t rows,
             int64_t columns) {
  Visit(in, [&](auto typed) { RmsNormOf(typed, scale, epsilon, out, rows, columns); });
}

void LayerNorm(Rows<const float> in, const float* scale, const float* shift, float epsilon,
               OutputRows out, int64_t rows, int64_t columns) {
  FillRows(out, rows, columns, [&](int64_t row) HWY_ATTR {
    const float* from = in[row];
    const Floats mean = Splat(SumOfRow(from, columns) / columns);
    return [=, factor = InverseDeviation(from, columns, mean, epsilon)](int64_t at) HWY_ATTR {
      return hn::MulAdd(hn::Mul(hn::Sub(Read(from + at), mean), factor), Read(scale + at),
                        shift ? Read(shift + at) : Splat(0));
    };
  });
}

// Writes exp(in - max), and returns its sum by lanes.
HWY_INLINE Floats ExpOfRow(const float* in, Floats max, float* out, int64_t count) {
  Floats sum = Splat(0);
  int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    const Floats exp = ExpOfNegative(hn::Sub(Read(in + at), max));
    Write(exp, out + at);
    sum = hn::Add(sum, exp);
  }
  if (at == count) return sum;
  const Floats exp = ExpOfNegative(hn::Sub(Read(in + at), max));
  WriteFirst(exp, out + at, count - at);
  return hn::Add(sum, FirstLanes(exp, count - at, Splat(0)));
}

void Softmax(const float* in, float* out, int64_t count) {
  const auto larger = [](Floats a, Floats b) HWY_ATTR { return hn::Max(a, b); };
  const Floats lowest = Splat(std::numeric_limits<float>::lowest());
  const Floats max = hn::MaxOfLanes(FloatTag(), FoldRow(in, count, lowest, larger));
  const float sum = hn::ReduceSum(FloatTag(), ExpOfRow(in, max, out, count));
  HWY_NAMESPACE::ScaleRows({out, 0}, std::array{1 / sum}, {out, 0}, count);
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(WeighColumns);
HWY_EXPORT(MomentsOfColumns);
HWY_EXPORT(Standardize);
HWY_EXPORT(IndexOfMax);
HWY_EXPORT(RmsNorm);
HWY_EXPORT(LayerNorm);
HWY_EXPORT(SumOfRow);
HWY_EXPORT(Softmax);
HWY_EXPORT(ScaleRows);

void MeanOfColumns(InputRows in, int64_t rows, int64_t columns, float* out) {
  HWY_DYNAMIC_DISPATCH(WeighColumns)(in, rows, columns, 1.0F / rows, out);
}

void SumOfColumns(InputRows in, int64_t rows, int64_t columns, float* out) {
  HWY_DYNAMIC_DISPATCH(WeighColumns)(in, rows, columns, 1, out);
}

void MomentsOfColumns(Rows<const float> in, const float* centres, int64_t rows, int64_t columns,
                      float* distances, float* squares) {
  HWY_DYNAMIC_DISPATCH(MomentsOfColumns)(in, centres, rows, columns, distances, squares);
}

void Standardize(Rows<const float> in, const Standardization& columns_by, OutputRows out,
                 int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(Standardize)(in, columns_by, out, rows, columns);
}

int64_t IndexOfMax(const float* row, int64_t count, bool mirrored) {
  return HWY_DYNAMIC_DISPATCH(IndexOfMax)(row, count, mirrored);
}

void RmsNorm(InputRows in, const float* scale, float epsilon, OutputRows out, int64_t rows,
             int64_t columns) {
  HWY_DYNAMIC_DISPATCH(RmsNorm)(in, scale, epsilon, out, rows, columns);
}

void LayerNorm(Rows<const float> in, const float* scale, const float* shift, float epsilon,
               OutputRows out, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(LayerNorm)(in, scale, shift, epsilon, out, rows, columns);
}

float SumOfRow(const float* row, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(SumOfRow)(row, count);
}

void Softmax(const float* in, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Softmax)(in, out, count);
}

void ScaleRows(Rows<const float> in, std::span<const float> factors, OutputRows out,
               int64_t count) {
  HWY_DYNAMIC_DISPATCH(ScaleRows)(in, factors, out, count);
}

}  // namespace nightbench::kernels
#endif
