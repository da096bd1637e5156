#include "kernels/attention/softmax.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/softmax.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/prepared/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

constexpr int64_t kLargest = 0;
constexpr int64_t kSums = kPanelColumns;

void BeginSoftmax(float* state) {
  std::fill_n(state + kLargest, kPanelColumns, std::numeric_limits<float>::lowest());
  std::fill_n(state + kSums, kPanelColumns, 0.0F);
}

// Over one vector's columns, and a multiple of four rows.
template <bool kRounds, int kHalf>
HWY_INLINE void AdvanceHalf(float* state, float* panel, float* cross_terms, int64_t scores,
                            float* results, int64_t result_rows) {
  const float* const end = panel + scores * kPanelColumns;
  const Floats before = Read(state + kLargest);
  Floats chains[] = {before, before, before, before};
  for (const float* rows = panel; rows < end; rows += 4 * kPanelColumns) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) chains[i] = hn::Max(chains[i], Read(rows + i * kPanelColumns));
  }
  const Floats largest = hn::Max(hn::Max(chains[0], chains[1]), hn::Max(chains[2], chains[3]));

  Floats sum = Splat(0);
  CrossTermSum crossed;
  for (float* rows = panel; rows < end; rows += 4 * kPanelColumns) {
    Floats exps[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i)
      exps[i] = AtLeast(hn::Sub(Read(rows + i * kPanelColumns), largest), Splat(-88));
    ExpsInRange(exps);
    sum = hn::Add(sum, hn::Add(hn::Add(exps[0], exps[1]), hn::Add(exps[2], exps[3])));
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      if (kRounds) exps[i] = RoundToBf16(exps[i]);
      Write(exps[i], rows + i * kPanelColumns);
    }
    crossed.Add(exps[2 * kHalf], exps[2 * kHalf + 1]);
  }
  Write(crossed.total(), cross_terms);

  const Floats factor = ExpOfNegative(hn::Sub(before, largest));
  Write(largest, state + kLargest);
  Write(hn::MulAdd(Read(state + kSums), factor, sum), state + kSums);
  for (; result_rows > 0; --result_rows, results += kPanelColumns)
    Write(hn::Mul(Read(results), factor), results);
}

template <bool kRounds>
HWY_NOINLINE HWY_FLATTEN void AdvanceHalves(float* state, float* panel, float* cross_terms,
                                            int64_t scores, float* results, int64_t result_rows) {
  AdvanceHalf<kRounds, 0>(state, panel, cross_terms, scores, results, result_rows);
  AdvanceHalf<kRounds, 1>(state + kLanes, panel + kLanes, cross_terms + kLanes, scores,
                          results + kLanes, result_rows);
}

void AdvanceSoftmax(float* state, float* panel, float* cross_terms, int64_t scores,
                    bool round_to_bf16, float* results, int64_t result_rows) {
  const int64_t padded = RoundUp(scores, 4);
  std::fill(panel + scores * kPanelColumns, panel + padded * kPanelColumns, -kInfinity);
  (round_to_bf16 ? AdvanceHalves<true> : AdvanceHalves<false>)(state, panel, cross_terms, padded,
                                                               results, result_rows);
}

void EndSoftmax(const float* state, bool zeroes_nan_columns, float* results, int64_t result_rows) {
  for (int64_t half = 0; half < kPanelColumns; half += kLanes) {
    const Floats sum = Read(state + kSums + half);
    const Floats factor = hn::Div(Splat(1), sum);
    const auto kept = zeroes_nan_columns ? hn::Gt(sum, Splat(0)) : hn::FirstN(FloatTag(), kLanes);
    for (int64_t row = 0; row < result_rows; ++row) {
      float* at = results + row * kPanelColumns + half;
      Write(hn::IfThenElseZero(kept, hn::Mul(Read(at), factor)), at);
    }
  }
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(BeginSoftmax);
HWY_EXPORT(AdvanceSoftmax);
HWY_EXPORT(EndSoftmax);

void BeginSoftmax(float* state) { HWY_DYNAMIC_DISPATCH(BeginSoftmax)(state); }

void AdvanceSoftmax(float* state, float* panel, float* cross_terms, int64_t scores,
                    bool round_to_bf16, float* results, int64_t result_rows) {
  HWY_DYNAMIC_DISPATCH(AdvanceSoftmax)(state, panel, cross_terms, scores, round_to_bf16, results,
                                       result_rows);
}

void EndSoftmax(const float* state, bool zeroes_nan_columns, float* results, int64_t result_rows) {
  HWY_DYNAMIC_DISPATCH(EndSoftmax)(state, zeroes_nan_columns, results, result_rows);
}

}  // namespace nightbench::kernels
#endif
