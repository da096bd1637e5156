// Additions that hide inside the microkernel. Highway includes this file once for each target.
#if defined(NIGHTBENCH_KERNELS_CHORES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NIGHTBENCH_KERNELS_CHORES_INL_H
#undef NIGHTBENCH_KERNELS_CHORES_INL_H
#else
#define NIGHTBENCH_KERNELS_CHORES_INL_H
#endif

#include <span>

#include "kernels/gemm/microkernel-inl.h"
#include "kernels/gemm/strassen_steps.h"

// The adders and the store unit idle while the FMA units multiply. Additions that are spread
// between the microkernel's steps cost little, where the same ones in a burst would stall it.
HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

// A signed sum of matrices, done in pieces of a few rows by one panel's width.
struct Chore {
  // If any terms are subtracted, they are the second half.
  enum class Form { kOne, kTwo, kDifference, kFour, kTwoDifferences };

  static constexpr int kStepsForARow = 3;

  // Calls step(0) to step(kStepsForARow - 1) on the way through each row.
  template <bool kBf16, class Step>
  HWY_INLINE void DoPiece(const Step& step) {
    if constexpr (kBf16) {
      if (reads_bf16) return DoPieceInForm<true>(step);
    }
    DoPieceInForm<false>(step);
  }

  Form form{};
  bool reads_bf16{};  // Then the terms are rows of a packed panel.
  const float* from[kMaxTerms]{};
  int64_t first_stride{};  // Of the first of two terms.
  int64_t stride{};        // Of all others.
  Rows<float> to{};
  int64_t rows{};
  int64_t advance{};  // From piece to piece, in `to`.
  int64_t end{};
  int64_t last_ahead{};  // From the last piece to what will be read next.
  int64_t at{};          // It is done once this reaches `end`.
  int pieces_for_a_tile{};

 private:
  template <bool kBf16, class Step>
  HWY_INLINE void DoPieceInForm(const Step& step) {
    switch (form) {
      case Form::kOne:
        return DoPieceOf<1, false, kBf16>(step);
      case Form::kTwo:
        return DoPieceOf<2, false, kBf16>(step);
      case Form::kDifference:
        return DoPieceOf<2, true, kBf16>(step);
      case Form::kFour:
        return DoPieceOf<4, false, kBf16>(step);
      case Form::kTwoDifferences:
        return DoPieceOf<4, true, kBf16>(step);
    }
    __builtin_unreachable();
  }

  template <int kTerms, bool kSubtracts, bool kBf16, class Step>
  HWY_INLINE void DoPieceOf(const Step& step) {
    constexpr int kShrink = kBf16 ? 2 : 1;
    const float* terms[kTerms];
#pragma GCC unroll 4
    for (int i = 0; i < kTerms; ++i) terms[i] = from[i] + at / kShrink;
    float* sums = to.data + at;
    at += advance;
    const int64_t ahead = (at < end ? advance : last_ahead) / kShrink;
    const int64_t strides[] = {kTerms == 2 ? first_stride : stride, stride, to.stride};
#pragma GCC unroll 1
    for (int64_t row = rows; row > 0; --row) {
#pragma GCC unroll 4
      for (const float* term : terms) hwy::Prefetch(term + ahead);
      if (kTerms == 2) hwy::Prefetch(sums + ahead);  // It may be a new part of c.
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half) {
        Floats sum = ReadHalf<kBf16>(terms[0], half);
#pragma GCC unroll 4
        for (int i = 1; i < kTerms; ++i) {
          const Floats term = ReadHalf<kBf16>(terms[i], half);
          sum = kSubtracts && i >= kTerms / 2 ? hn::Sub(sum, term) : hn::Add(sum, term);
        }
        Write(sum, sums + half * kLanes);
#pragma GCC unroll 2
        for (int k = kStepsForARow * half / 2; k < kStepsForARow * (half + 1) / 2; ++k) step(k);
      }
#pragma GCC unroll 4
      for (int i = 0; i < kTerms; ++i) terms[i] += strides[i > 0];
      sums += strides[2];
    }
  }

  template <bool kBf16>
  static HWY_INLINE Floats ReadHalf(const float* row, int half) {
    Floats halves[2];
    ReadPanelRow<kBf16>(row, halves);
    return halves[half];
  }
};

template <bool kBf16>
HWY_NOINLINE HWY_FLATTEN void Finish(Chore& chore) {
  while (chore.at < chore.end) chore.DoPiece<kBf16>([](int) {});
}

// c = a * b for one tile's rows, and whole panels that follow one another. The rows of a and c are
// kSummedStride apart. Each chore gets as far as there is time for.
template <bool kBf16>
HWY_NOINLINE HWY_FLATTEN void MultiplyDoingChores(const float* a, const float* panel, float* c,
                                                  int64_t depth, int64_t columns,
                                                  std::span<Chore> chores) {
  constexpr int kSteps = Chore::kStepsForARow;
  for (const float* end = c + columns; c < end;
       c += kPanelColumns, panel += depth * kPanelColumns) {
    Tile<kTileRows, 2> tile({a, kSummedStride}, panel);
    int64_t left = depth - 1;
    for (Chore& chore : chores) {
      for (int pieces = chore.pieces_for_a_tile;
           pieces > 0 && chore.at < chore.end && left >= kSteps * kTileRows; --pieces) {
        left -= kSteps * chore.rows;
        chore.DoPiece<kBf16>([&](int k) HWY_ATTR {
          tile.Step(k);
          if (k == kSteps - 1) tile.Advance(kSteps);
        });
      }
    }
    tile.Accumulate(left, [] {});
    tile.ForEach([&](Floats sum, int row, int at)
                     HWY_ATTR { Write(sum, c + row * kSummedStride + at); });
  }
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
