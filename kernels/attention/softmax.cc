#include "kernels/attention/softmax.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/softmax.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

constexpr int kTogether = 4;

// Applies the scale and the bias in place, and returns the largest score in every lane.
template <bool kHasBias>
HWY_INLINE Floats AdjustRow(float* scores, Floats scale, const float* bias, int64_t count) {
  const auto adjusted = [&](int64_t at) HWY_ATTR {
    if (!kHasBias) return hn::Mul(Read(scores + at), scale);
    const Floats added = Read(bias + at);
    return hn::IfThenElse(hn::Le(added, Splat(kMaskingBias)), added,
                          hn::MulAdd(Read(scores + at), scale, added));
  };
  const Floats lowest = Splat(std::numeric_limits<float>::lowest());
  Floats largest[kTogether] = {lowest, lowest, lowest, lowest};
  int64_t at = 0;
  for (; at + kTogether * kLanes <= count; at += kTogether * kLanes) {
#pragma GCC unroll 4
    for (int i = 0; i < kTogether; ++i) {
      const Floats score = adjusted(at + i * kLanes);
      Write(score, scores + at + i * kLanes);
      largest[i] = hn::Max(largest[i], score);
    }
  }
  for (; at < count; at += kLanes) {
    const Floats score = FirstLanes(adjusted(at), count - at, Splat(-kInfinity));
    Write(score, scores + at);
    largest[0] = hn::Max(largest[0], score);
  }
  return hn::MaxOfLanes(FloatTag(),
                        hn::Max(hn::Max(largest[0], largest[1]), hn::Max(largest[2], largest[3])));
}

template <int kVectors, class T>
HWY_INLINE Floats ExponentiateVectors(const float* scores, Floats largest, T* to) {
  Floats exps[kVectors];
#pragma GCC unroll 4
  for (int i = 0; i < kVectors; ++i)
    exps[i] = AtLeast(hn::Sub(Read(scores + i * kLanes), largest), Splat(-88));
  if constexpr (std::is_same_v<T, Bf16>) {
    ExpsInRange<kRoughExpTerms>(exps);
  } else {
    ExpsInRange(exps);
  }
  Write(exps, to);
  if constexpr (kVectors == 1)
    return exps[0];
  else
    return hn::Add(hn::Add(exps[0], exps[1]), hn::Add(exps[2], exps[3]));
}

template <bool kHasBias, class T>
HWY_NOINLINE HWY_FLATTEN void ExponentiateRows(const ScoreRows in, Rows<T> exps, float* sums) {
  const auto adjust = [&](int64_t row) HWY_ATTR {
    return AdjustRow<kHasBias>(in.scores[row], Splat(in.scale), kHasBias ? in.bias[row] : nullptr,
                               in.columns);
  };
  // A row's largest is found while the row before it is exponentiated, which hides the wait for it.
  Floats next = adjust(0);
  for (int64_t row = 0; row < in.rows; ++row) {
    const Floats largest = next;
    if (row + 1 < in.rows) next = adjust(row + 1);
    Floats sum = Splat(0);
    int64_t at = 0;
    for (; at + (kTogether - 1) * kLanes < in.columns; at += kTogether * kLanes)
      sum = hn::Add(sum,
                    ExponentiateVectors<kTogether>(in.scores[row] + at, largest, exps[row] + at));
    for (; at < in.columns; at += kLanes)
      sum = hn::Add(sum, ExponentiateVectors<1>(in.scores[row] + at, largest, exps[row] + at));
    sums[row] = hn::ReduceSum(FloatTag(), sum);
  }
}

void Exponentiate(const ScoreRows& in, OutputRows exps, float* sums) {
  Visit(exps, [&](auto typed) {
    in.bias.data ? ExponentiateRows<true>(in, typed, sums)
                 : ExponentiateRows<false>(in, typed, sums);
  });
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(Exponentiate);

void Exponentiate(const ScoreRows& in, OutputRows exps, float* sums) {
  HWY_DYNAMIC_DISPATCH(Exponentiate)(in, exps, sums);
}

}  // namespace nightbench::kernels
#endif
