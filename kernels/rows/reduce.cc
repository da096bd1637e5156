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
template <class Step, class Merge>
HWY_INLINE Floats FoldRow(const float* row, int64_t count, Floats neutral, Step step, Merge merge) {
  Floats chains[4] = {neutral, neutral, neutral, neutral};
  int64_t at = 0;
  for (; at + 4 * kLanes <= count; at += 4 * kLanes) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) chains[i] = step(chains[i], Read(row + at + i * kLanes));
  }
  for (; at < count; at += kLanes) {
    chains[0] = step(chains[0], FirstLanes(Read(row + at), count - at, neutral));
  }
  return merge(merge(chains[0], chains[1]), merge(chains[2], chains[3]));
}

void ScaleRows(Rows<const float> in, std::span<const float> factors, Rows<float> out,
               int64_t count) {
  for (int64_t row = 0; row < std::ssize(factors); ++row) {
    const float* from = in[row];
    const Floats factor = Splat(factors[row]);
    FillRow(out[row], count, [&](int64_t at) HWY_ATTR { return hn::Mul(Read(from + at), factor); });
  }
}

// out[column] = the mean of term(element, column) down that column.
template <class Term>
HWY_INLINE void MeanOfTerms(Rows<const float> in, int64_t rows, int64_t columns, float* out,
                            Term term) {
  // Summing a few rows at a time reads memory in order, and loses less precision than one chain.
  constexpr int64_t kRowsAtOnce = 7;
  std::fill_n(out, columns, 0.0F);
  for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
    const int64_t end = std::min(rows, first + kRowsAtOnce);
    FillRow(out, columns, [&](int64_t at) HWY_ATTR {
      Floats sum = term(Read(in[first] + at), at);
      for (int64_t row = first + 1; row < end; ++row) {
        sum = hn::Add(sum, term(Read(in[row] + at), at));
      }
      return hn::Add(sum, Read(out + at));
    });
  }
  HWY_NAMESPACE::ScaleRows({out, 0}, std::array{1.0F / rows}, {out, 0}, columns);
}

void MeanOfColumns(Rows<const float> in, int64_t rows, int64_t columns, float* out) {
  MeanOfTerms(in, rows, columns, out, [](Floats x, int64_t) HWY_ATTR { return x; });
}

void VarianceOfColumns(Rows<const float> in, const float* means, int64_t rows, int64_t columns,
                       float* out) {
  MeanOfTerms(in, rows, columns, out, [means](Floats x, int64_t at) HWY_ATTR {
    const Floats distance = hn::Sub(x, Read(means + at));
    return hn::Mul(distance, distance);
  });
}

int64_t IndexOfMax(const float* row, int64_t count, bool mirrored) {
  const auto larger = [](Floats a, Floats b) HWY_ATTR { return hn::Max(a, b); };
  const auto smaller = [](Floats a, Floats b) HWY_ATTR { return hn::Min(a, b); };
  const float max =
      hn::ReduceMax(FloatTag(), FoldRow(row, count, Splat(-kInfinity), larger, larger));
  const float min =
      mirrored ? hn::ReduceMin(FloatTag(), FoldRow(row, count, Splat(kInfinity), smaller, smaller))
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

void RmsNorm(Rows<const float> in, const float* scale, float epsilon, Rows<float> out, int64_t rows,
             int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* from = in[row];
    const Floats squares = FoldRow(
        from, columns, Splat(0),
        [](Floats sum, Floats x) HWY_ATTR { return hn::MulAdd(x, x, sum); },
        [](Floats a, Floats b) HWY_ATTR { return hn::Add(a, b); });
    const Floats factor =
        Splat(1 / std::sqrt(hn::ReduceSum(FloatTag(), squares) / columns + epsilon));
    FillRow(out[row], columns, [&](int64_t at) HWY_ATTR {
      return hn::Mul(hn::Mul(Read(from + at), factor), Read(scale + at));
    });
  }
}

float SumOfRow(const float* row, int64_t count) {
  const auto add = [](Floats a, Floats b) HWY_ATTR { return hn::Add(a, b); };
  return hn::ReduceSum(FloatTag(), FoldRow(row, count, Splat(0), add, add));
}

void LayerNorm(Rows<const float> in, const float* scale, const float* shift, float epsilon,
               Rows<float> out, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* from = in[row];
    float* to = out[row];
    const Floats mean = Splat(SumOfRow(from, columns) / columns);
    FillRow(to, columns, [&](int64_t at) HWY_ATTR { return hn::Sub(Read(from + at), mean); });
    HWY_NAMESPACE::RmsNorm(out.From(row), scale, epsilon, out.From(row), 1, columns);
    if (shift == nullptr) continue;
    FillRow(to, columns,
            [&](int64_t at) HWY_ATTR { return hn::Add(Read(to + at), Read(shift + at)); });
  }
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
  const Floats max = hn::MaxOfLanes(FloatTag(), FoldRow(in, count, lowest, larger, larger));
  const float sum = hn::ReduceSum(FloatTag(), ExpOfRow(in, max, out, count));
  HWY_NAMESPACE::ScaleRows({out, 0}, std::array{1 / sum}, {out, 0}, count);
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(MeanOfColumns);
HWY_EXPORT(VarianceOfColumns);
HWY_EXPORT(IndexOfMax);
HWY_EXPORT(RmsNorm);
HWY_EXPORT(LayerNorm);
HWY_EXPORT(SumOfRow);
HWY_EXPORT(Softmax);
HWY_EXPORT(ScaleRows);

void MeanOfColumns(Rows<const float> in, int64_t rows, int64_t columns, float* out) {
  HWY_DYNAMIC_DISPATCH(MeanOfColumns)(in, rows, columns, out);
}

void VarianceOfColumns(Rows<const float> in, const float* means, int64_t rows, int64_t columns,
                       float* out) {
  HWY_DYNAMIC_DISPATCH(VarianceOfColumns)(in, means, rows, columns, out);
}

int64_t IndexOfMax(const float* row, int64_t count, bool mirrored) {
  return HWY_DYNAMIC_DISPATCH(IndexOfMax)(row, count, mirrored);
}

void RmsNorm(Rows<const float> in, const float* scale, float epsilon, Rows<float> out, int64_t rows,
             int64_t columns) {
  HWY_DYNAMIC_DISPATCH(RmsNorm)(in, scale, epsilon, out, rows, columns);
}

void LayerNorm(Rows<const float> in, const float* scale, const float* shift, float epsilon,
               Rows<float> out, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(LayerNorm)(in, scale, shift, epsilon, out, rows, columns);
}

float SumOfRow(const float* row, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(SumOfRow)(row, count);
}

void Softmax(const float* in, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Softmax)(in, out, count);
}

void ScaleRows(Rows<const float> in, std::span<const float> factors, Rows<float> out,
               int64_t count) {
  HWY_DYNAMIC_DISPATCH(ScaleRows)(in, factors, out, count);
}

}  // namespace nightbench::kernels
#endif
