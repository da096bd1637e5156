// The order of prepared operands, and the microkernel's steps over them. Highway includes this file
// once for each target.
#if defined(NIGHTBENCH_KERNELS_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NIGHTBENCH_KERNELS_TILE_INL_H
#undef NIGHTBENCH_KERNELS_TILE_INL_H
#else
#define NIGHTBENCH_KERNELS_TILE_INL_H
#endif

#include <utility>

#include "kernels/gemm/microkernel-inl.h"
#include "kernels/prepared/prepared.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

// A strip starts with a line that holds each row's two cross terms, and what scales the row back.
// Rounds follow, with one vector from each row. Zeros fill the last.
constexpr int64_t kRowScales = 2 * kStripRows;
constexpr int64_t kStripHeader = 16;
constexpr int64_t kRoundFloats = kStripRows * kLanes;

HWY_INLINE int64_t StripFloatsFor(int64_t depth) {
  return kStripHeader + CeilDiv(depth, kLanes) * kRoundFloats;
}

// At step k of a round, which of a panel's two vectors is paired, and whether it subtracts.
constexpr int PairedHalfAt(int k) { return k / 2 % 2; }
constexpr bool SubtractsAt(int k) { return k / 4 % 2 == 1; }

// The cross terms of one half of a panel. It is shown that half's pairs in turn.
class CrossTermSum {
 public:
  HWY_INLINE CrossTermSum() : next_(Splat(0)), last_(Splat(0)) {}

  HWY_INLINE void Add(Floats b0, Floats b1) {
    next_ = hn::MulAdd(b0, b1, next_);
    if (kLanes <= 4) return;  // Such rounds are too short to subtract.
    std::swap(next_, last_);
    next_subtracts_ = !next_subtracts_;
  }
  HWY_INLINE Floats total() const {
    return next_subtracts_ ? hn::Sub(next_, last_) : hn::Sub(last_, next_);
  }

 private:
  Floats next_;
  Floats last_;
  bool next_subtracts_ = false;
};

// Writes a panel's cross terms. read_row(k, halves) is called once for each row, in order.
template <class ReadRow>
HWY_INLINE void SumCrossTerms(int64_t depth, float* to, const ReadRow& read_row) {
  CrossTermSum sums[2];
  const auto add_pair = [&](int64_t k, int half) HWY_ATTR {
    Floats rows[2][2];
    read_row(k, rows[0]);
    read_row(k + 1, rows[1]);
    sums[half].Add(rows[0][half], rows[1][half]);
  };
  int64_t k = 0;
#pragma GCC unroll 2
  for (; k + 4 <= depth; k += 4) {
    add_pair(k, 0);
    add_pair(k + 2, 1);
  }
  if (depth & 2) add_pair(k, 0);
  Floats odd_one_out[2];
  if (depth & 1) read_row(depth - 1, odd_one_out);
  WritePanelRow<false>({sums[0].total(), sums[1].total()}, to);
}

#if HWY_TARGET == HWY_AVX2
// A paired step needs all 16 registers, and GCC spills two unless it is told which is which. Of the
// orders of these instructions, this was the fastest on Zen 3.
template <int k>
HWY_INLINE void PairInRegisters(const float* round, const float* panel,
                                Floats (&sums)[kStripRows][2]) {
  constexpr int kPaired = PairedHalfAt(k);
  constexpr int kPlain = 1 - kPaired;
  asm volatile(
      R"(
    .macro fetch row, offset, to
      .if \row == 0
        vmovups \offset(%[panel]), \to
      .endif
    .endm
    .macro pair_row row, paired, plain, combine, accumulate
      vbroadcastss 32 * \row + 4 * %c[k] + 4(%[round]), %%ymm15
      vbroadcastss 32 * \row + 4 * %c[k](%[round]), %%ymm14
      fetch \row, %c[plain_b0]+64, %%ymm13
      vfmadd231ps %%ymm13, %%ymm15, \plain
      fetch \row, %c[paired_b0], %%ymm10
      \combine %%ymm10, %%ymm15, %%ymm15
      fetch \row, %c[plain_b0], %%ymm11
      vfmadd231ps %%ymm11, %%ymm14, \plain
      fetch \row, %c[paired_b0]+64, %%ymm12
      \combine %%ymm12, %%ymm14, %%ymm14
      \accumulate %%ymm15, %%ymm14, \paired
    .endm
    .macro pair_rows combine, accumulate
      pair_row 0, %0, %1, \combine, \accumulate
      pair_row 1, %2, %3, \combine, \accumulate
      pair_row 2, %4, %5, \combine, \accumulate
      pair_row 3, %6, %7, \combine, \accumulate
      pair_row 4, %8, %9, \combine, \accumulate
    .endm
    .if %c[subtracts]
      pair_rows vsubps, vfnmadd231ps
    .else
      pair_rows vaddps, vfmadd231ps
    .endif
    .purgem fetch
    .purgem pair_row
    .purgem pair_rows)"
      : "+x"(sums[0][kPaired].raw), "+x"(sums[0][kPlain].raw), "+x"(sums[1][kPaired].raw),
        "+x"(sums[1][kPlain].raw), "+x"(sums[2][kPaired].raw), "+x"(sums[2][kPlain].raw),
        "+x"(sums[3][kPaired].raw), "+x"(sums[3][kPlain].raw), "+x"(sums[4][kPaired].raw),
        "+x"(sums[4][kPlain].raw)
      : [round] "r"(round), [panel] "r"(panel), [k] "n"(k), [paired_b0] "n"(64 * k + 32 * kPaired),
        [plain_b0] "n"(64 * k + 32 * kPlain), [subtracts] "n"(int{SubtractsAt(k)})
      : "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "memory");
}
#endif

// One strip times one panel.
template <int kVectors, bool kPairs>
struct PreparedTile : TileSums<kStripRows, kVectors> {
  HWY_INLINE PreparedTile(const float* strip, const float* right, const float* cross_terms)
      : round(strip + kStripHeader), panel(right) {
    this->ForEach([&](Floats& sum, int row, int column) HWY_ATTR {
      sum = kPairs ? hn::Add(Splat(strip[2 * row + column / kLanes]), Read(cross_terms + column))
                   : Splat(0);
    });
  }

  HWY_INLINE void Round() {
    Steps(kLanes);
    round = Opaque(round + kRoundFloats);
    panel = Opaque(panel + kLanes * kPanelColumns);
  }

  // The first `count` steps of a round. An odd one out is not paired.
  template <int k = 0>
  HWY_INLINE void Steps(int64_t count) {
    if constexpr (k < kLanes) {
      if (k >= count) return;
      if (k + 1 == count) return Step<k, kNoHalf>();
      TwoSteps<k>();
      Steps<k + 2>(count);
    }
  }

  template <int k>
  HWY_INLINE void TwoSteps() {
#if HWY_TARGET == HWY_AVX2
    if constexpr (kPairs && kVectors == 2) return PairInRegisters<k>(round, panel, this->sums);
#endif
    constexpr int kHalf = kPairs ? PairedHalfAt(k) : kNoHalf;
    Step<k, kHalf>();
    Step<k + 1, kHalf>();
    const Floats b0 = Read(panel + k * kPanelColumns + PairedHalfAt(k) * kLanes);
    const Floats b1 = Read(panel + (k + 1) * kPanelColumns + PairedHalfAt(k) * kLanes);
    this->ForEach([&](Floats& sum, int row, int column) HWY_ATTR {
      if (column != kHalf * kLanes) return;
      const Floats a0 = Splat(round[row * kLanes + k]);
      const Floats a1 = Splat(round[row * kLanes + k + 1]);
      sum = SubtractsAt(k) ? hn::NegMulAdd(hn::Sub(a0, b1), hn::Sub(a1, b0), sum)
                           : hn::MulAdd(hn::Add(a0, b1), hn::Add(a1, b0), sum);
    });
  }

  template <int k, int kSkippedHalf>
  HWY_INLINE void Step() {
    Floats weights[2];
    ReadPanelRow<false>(panel + k * kPanelColumns, weights);
    this->ForEach([&](Floats& sum, int row, int column) HWY_ATTR {
      if (column != kSkippedHalf * kLanes)
        AddProduct(Splat(round[row * kLanes + k]), weights[column / kLanes], sum);
    });
  }

  static constexpr int kNoHalf = -1;

  const float* round;
  const float* panel;
};

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
