// The one microkernel. Highway includes this file once for each target.
#if defined(NIGHTBENCH_KERNELS_MICROKERNEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NIGHTBENCH_KERNELS_MICROKERNEL_INL_H
#undef NIGHTBENCH_KERNELS_MICROKERNEL_INL_H
#else
#define NIGHTBENCH_KERNELS_MICROKERNEL_INL_H
#endif

#include <hwy/cache_control.h>

#include "kernels/base/vector-inl.h"
#include "kernels/gemm/gemm.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

constexpr int64_t kPanelColumns = 2 * kLanes;
constexpr int64_t kUnroll = 4;

// The floats' worth of memory that one row of a panel takes.
template <bool kBf16>
constexpr int64_t kPanelRowSize = kBf16 ? kLanes : kPanelColumns;

template <bool kBf16>
HWY_INLINE void ReadPanelRow(const float* row, Floats (&halves)[2]) {
  if constexpr (kBf16) {
    const Bits pairs = ToBits(Read(row));
    halves[0] = FromBits(hn::ShiftLeft<16>(pairs));
    halves[1] = FromBits(HighHalves(pairs));
  } else {
    halves[0] = Read(row);
    halves[1] = Read(row + kLanes);
  }
}

// Tiles of four rows or more keep the FMA units busy, so the last few share the rows evenly.
HWY_INLINE int64_t NextTileRows(int64_t rows_left) {
  return rows_left > 3 * kTileRows ? kTileRows : CeilDiv(rows_left, CeilDiv(rows_left, kTileRows));
}

// sum += a * b. Left to choose among x86's three forms, GCC moves and spills the accumulators.
HWY_INLINE void AddProduct(Floats a, Floats b, Floats& sum) {
#if HWY_ARCH_X86 && HWY_NATIVE_FMA
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

// A tile of the result, in registers. 6 rows by 2 vectors fill AVX2's.
template <int kRows, int kVectors>
struct Tile {
  // Calls action(sum, row, column) on each vector, unrolled.
  template <class Action>
  HWY_INLINE void ForEach(const Action& action) {
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 2
      for (int v = 0; v < kVectors; ++v) action(sums[row][v], row, v * kLanes);
    }
  }

  // Adds rows of `a` times a panel. The loop has issue slots to spare, so `meanwhile`, which is
  // called with 0, 1, ... once in kUnroll steps, can prefetch for nothing.
  template <bool kBf16, class Meanwhile>
  HWY_INLINE void Accumulate(Rows<const float> a, const float* HWY_RESTRICT panel, int64_t depth,
                             const Meanwhile& meanwhile) {
    const auto step = [&](int64_t k) HWY_ATTR {
      Floats weights[2];
      ReadPanelRow<kBf16>(panel + k * kPanelRowSize<kBf16>, weights);
      ForEach([&](Floats& sum, int row, int column)
                  HWY_ATTR { AddProduct(Splat(a[row][k]), weights[column / kLanes], sum); });
    };
    const int64_t rounds = depth / kUnroll;
    for (int64_t round = 0; round < rounds; ++round) {
      meanwhile(round);
#pragma GCC unroll 4
      for (int k = 0; k < kUnroll; ++k) step(k);
      a.data += kUnroll;
      panel += kUnroll * kPanelRowSize<kBf16>;
    }
    for (int64_t k = 0; k < depth % kUnroll; ++k) step(k);
  }

  Floats sums[kRows][kVectors];
};

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
