#include <limits>

#include "kernels/prepared/prepared.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/prepared/operands.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/prepared/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

template <class Action>
HWY_INLINE void ForEachRow(const Action& action) {
#pragma GCC unroll 5
  for (int row = 0; row < kStripRows; ++row) action(row);
}

// Each row's largest value becomes 2, like the largest of b. Zeros are scaled back by 0, and so
// stay exact.
HWY_INLINE void ScaleStrip(const Floats (&largest)[kStripRows], float* strip, const float* end) {
  Floats scales[kStripRows];
  Floats crossed[kStripRows];
  ForEachRow([&](int row) HWY_ATTR {
    const Floats of_row = hn::Mul(hn::MaxOfLanes(FloatTag(), largest[row]), Splat(0.5F));
    strip[kRowScales + row] = hn::GetLane(of_row);
    scales[row] = hn::Div(Splat(1), hn::Max(of_row, Splat(std::numeric_limits<float>::min())));
    crossed[row] = Splat(0);
  });
  for (float* round = strip + kStripHeader; round < end; round += kRoundFloats) {
    ForEachRow([&](int row) HWY_ATTR {
      const Floats scaled = hn::Mul(Read(round + row * kLanes), scales[row]);
      Write(scaled, round + row * kLanes);
      crossed[row] = hn::MulAdd(scaled, hn::Reverse2(FloatTag(), scaled), crossed[row]);
    });
  }
  ForEachRow([&](int row) HWY_ATTR {
    HWY_ALIGN float lanes[kLanes];
    Write(crossed[row], lanes);
    float halves[2] = {};
#pragma GCC unroll 8
    for (int k = 0; k < kLanes; k += 2)
      halves[PairedHalfAt(k)] += SubtractsAt(k) ? lanes[k] : -lanes[k];
    std::copy_n(halves, 2, strip + 2 * row);
  });
}

// A term's affine function and its factors, for one vector of columns.
template <bool kShapes, bool kRounds>
class TermReader {
 public:
  HWY_INLINE TermReader(const LeftTerm& term, int64_t k, Floats sign)
      : factor_(hn::Mul(Read(term.factors + k), sign)),
        scale_(term.affine.scale ? Read(term.affine.scale + k) : Splat(1)),
        shift_(kShapes && term.affine.shift ? Read(term.affine.shift + k) : Splat(0)),
        low_(Splat(term.affine.low)),
        high_(Splat(term.affine.high)) {
    if (!kShapes) factor_ = hn::Mul(factor_, scale_);
  }

  // Rounding and a power of two may come in either order.
  HWY_INLINE Floats operator()(const float* from) const {
    Floats value = Read(from);
    if (kShapes) value = Clamp(hn::MulAdd(value, scale_, shift_), low_, high_);
    value = hn::Mul(value, factor_);
    return kRounds ? RoundToBf16(value) : value;
  }

 private:
  Floats factor_;
  Floats scale_;
  Floats shift_;
  Floats low_;
  Floats high_;
};

template <int kTerms, bool kShapes, bool kRounds>
HWY_NOINLINE HWY_FLATTEN void PrepareStrips(const PreparedLayout& layout, const Sum<LeftTerm>& sum,
                                            int64_t strips, float* to) {
  const LeftTerm terms[] = {sum.first, sum.second};
  const Floats sign = Splat(static_cast<float>(sum.sign));
  const int64_t depth = layout.depth;
  const int64_t ahead = kStripRows * sum.first.values.stride;
  for (int64_t first = 0; first < strips * kStripRows; first += kStripRows) {
    const float* rows[kTerms][kStripRows];
    Floats largest[kStripRows];
    ForEachRow([&](int row) HWY_ATTR {
      for (int i = 0; i < kTerms; ++i)
        rows[i][row] = terms[i].values[std::min(first + row, terms[i].rows - 1)];
      largest[row] = Splat(0);
    });
    float* round = to + kStripHeader;
    const auto copy_round = [&](int64_t k, bool fetches, bool is_ragged) HWY_ATTR {
      const TermReader<kShapes, kRounds> read_first(terms[0], k, Splat(1));
      const TermReader<kShapes, kRounds> read_second(terms[kTerms - 1], k, sign);
      ForEachRow([&](int row) HWY_ATTR {
        for (int i = 0; fetches && i < kTerms; ++i)
          __builtin_prefetch(rows[i][row] + ahead + k, 0, kToSecondLevel);
        Floats value = read_first(rows[0][row] + k);
        if constexpr (kTerms == 2) value = hn::Add(value, read_second(rows[1][row] + k));
        if (is_ragged) value = FirstLanes(value, depth - k, Splat(0));
        Write(value, round + row * kLanes);
        largest[row] = hn::Max(largest[row], hn::Abs(value));
      });
      round += kRoundFloats;
    };
    int64_t k = 0;
    for (; k + 2 * kLanes <= depth; k += 2 * kLanes) {
      copy_round(k, true, false);
      copy_round(k + kLanes, false, false);
    }
    for (; k < depth; k += kLanes) copy_round(k, true, true);
    if (layout.pairs) {
      ScaleStrip(largest, to, round);
    } else {
      std::fill_n(to + kRowScales, kStripRows, 1.0F);
    }
    to = round;
  }
}

template <int kTerms>
constexpr decltype(&PrepareStrips<1, false, false>) kPrepareStrips[2][2] = {
    {PrepareStrips<kTerms, false, false>, PrepareStrips<kTerms, false, true>},
    {PrepareStrips<kTerms, true, false>, PrepareStrips<kTerms, true, true>}};

void PrepareLeft(const PreparedLayout& layout, const Sum<LeftTerm>& sum, int64_t strips,
                 float* to) {
  const Affine& affine = sum.first.affine;
  const bool shapes = affine.shift || affine.low > -kInfinity || affine.high < kInfinity;
  (sum.sign == 0 ? kPrepareStrips<1> : kPrepareStrips<2>)[shapes][affine.round_to_bf16](layout, sum,
                                                                                        strips, to);
}

template <int kSign, bool kBf16>
HWY_NOINLINE HWY_FLATTEN void SumPanels(const Sum<const std::byte*>& sum, int64_t depth, float* to,
                                        float* cross_terms) {
  const auto* first = reinterpret_cast<const float*>(sum.first);
  const auto* second = reinterpret_cast<const float*>(sum.second);
  const auto copy_row = [&](int64_t k, Floats(&row)[2]) HWY_ATTR {
    ReadPanelRow<kBf16>(first + k * kPanelRowSize<kBf16>, row);
    if constexpr (kSign != 0) {
      Floats other[2];
      ReadPanelRow<kBf16>(second + k * kPanelRowSize<kBf16>, other);
#pragma GCC unroll 2
      for (int i = 0; i < 2; ++i)
        row[i] = kSign > 0 ? hn::Add(row[i], other[i]) : hn::Sub(row[i], other[i]);
    }
    WritePanelRow<false>(row, to + k * kPanelColumns);
  };
  SumCrossTerms(depth, cross_terms, copy_row);
}

template <bool kBf16>
constexpr decltype(&SumPanels<0, false>) kSumWithSign[] = {
    SumPanels<-1, kBf16>, SumPanels<0, kBf16>, SumPanels<1, kBf16>};

void PrepareRight(const Sum<const std::byte*>& sum, int64_t depth, bool bf16, float* to,
                  float* cross_terms) {
  (bf16 ? kSumWithSign<true> : kSumWithSign<false>)[sum.sign + 1](sum, depth, to, cross_terms);
}

int64_t StripFloats(int64_t depth) { return StripFloatsFor(depth); }

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(PrepareLeft);
HWY_EXPORT(PrepareRight);
HWY_EXPORT(StripFloats);

int64_t PreparedLayout::StripFloats() const { return HWY_DYNAMIC_DISPATCH(StripFloats)(depth); }

void PrepareLeft(const PreparedLayout& layout, const Sum<LeftTerm>& sum, int64_t strips,
                 float* to) {
  HWY_DYNAMIC_DISPATCH(PrepareLeft)(layout, sum, strips, to);
}

void PrepareRight(const Sum<const std::byte*>& sum, int64_t depth, bool bf16, float* to,
                  float* cross_terms) {
  HWY_DYNAMIC_DISPATCH(PrepareRight)(sum, depth, bf16, to, cross_terms);
}

}  // namespace nightbench::kernels
#endif
