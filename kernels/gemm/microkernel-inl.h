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
constexpr int64_t kLineBytes = 64;
constexpr int kToSecondLevel = 2;  // For __builtin_prefetch.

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

// In bf16 the values are rounded already.
template <bool kBf16>
HWY_INLINE void WritePanelRow(const Floats (&halves)[2], float* row) {
  if constexpr (kBf16) {
    const Bits low = hn::ShiftRight<16>(ToBits(halves[0]));
    Write(FromBits(hn::Or(low, HighHalves(ToBits(halves[1])))), row);
  } else {
    Write(halves[0], row);
    Write(halves[1], row + kLanes);
  }
}

// Tiles of four rows or more keep the FMA units busy, so the last few share the rows evenly.
HWY_INLINE int64_t NextTileRows(int64_t rows_left) {
  return rows_left > 3 * kTileRows ? kTileRows : CeilDiv(rows_left, CeilDiv(rows_left, kTileRows));
}

// A tile's rows of the left operand, from some column on. x86 reaches three rows from one pointer.
class LeftRows {
 public:
  HWY_INLINE explicit LeftRows(Rows<const float> a) : halves_{a[0], a[3]}, stride_(a.stride) {}

  HWY_INLINE Floats At(int row, int64_t k) const {
    return Splat(halves_[row / 3][row % 3 * stride_ + k]);
  }

  HWY_INLINE void Advance(int64_t columns) {
    halves_[0] = Opaque(halves_[0] + columns);
    halves_[1] = Opaque(halves_[1] + columns);
  }

 private:
  const float* halves_[2];
  int64_t stride_;
};

template <int kRows>
HWY_INLINE void PrefetchRows(Rows<const float> rows) {
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row, rows.data = Opaque(rows.data + rows.stride))
    hwy::Prefetch(rows.data);
}

// A tile of the result, in registers. 6 rows by 2 vectors fill AVX2's.
template <int kRows, int kVectors>
struct TileSums {
  // Calls action(sum, row, column) on each vector, unrolled.
  template <class Action>
  HWY_INLINE void ForEach(const Action& action) {
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 2
      for (int v = 0; v < kVectors; ++v) action(sums[row][v], row, v * kLanes);
    }
  }

  Floats sums[kRows][kVectors];
};

// A tile whose operands are read in place, and how far its product has come.
template <int kRows, int kVectors, bool kBf16 = false>
struct Tile : TileSums<kRows, kVectors> {
  // Takes the first step. Starting from zeros instead would hold up the stores of the tile before,
  // by 16 cycles on Zen 3.
  HWY_INLINE Tile(Rows<const float> left, const float* right) : a(left), panel(right) {
    Floats weights[2];
    ReadPanelRow<kBf16>(panel, weights);
    this->ForEach([&](Floats& sum, int row, int column)
                      HWY_ATTR { sum = hn::Mul(a.At(row, 0), weights[column / kLanes]); });
    Advance(1);
  }

  // Calls action(sum, address) on each vector, with its place in a matrix.
  template <class T, class Action>
  HWY_INLINE void ForEachIn(Rows<T> matrix, const Action& action) {
    this->ForEach([&](Floats& sum, int row, int column) HWY_ATTR {
      if (row > 0 && column == 0) matrix.data = Opaque(matrix.data + matrix.stride);
      action(sum, matrix.data + column);
    });
  }

  // Adds the product of the column of `a`, and the row of the panel, that lie k further on.
  HWY_INLINE void Step(int64_t k) {
    Floats weights[2];
    ReadPanelRow<kBf16>(panel + k * kPanelRowSize<kBf16>, weights);
    this->ForEach([&](Floats& sum, int row, int column)
                      HWY_ATTR { AddProduct(a.At(row, k), weights[column / kLanes], sum); });
  }

  HWY_INLINE void Advance(int64_t steps) {
    a.Advance(steps);
    panel = Opaque(panel + steps * kPanelRowSize<kBf16>);
  }

  // The loop has issue slots to spare, so `meanwhile`, which is called once in kUnroll steps, can
  // prefetch for nothing.
  template <class Meanwhile>
  HWY_INLINE void Accumulate(int64_t steps, const Meanwhile& meanwhile) {
    for (uint64_t rounds = static_cast<uint64_t>(steps) / kUnroll; rounds > 0; --rounds) {
      meanwhile();
#pragma GCC unroll 4
      for (int k = 0; k < kUnroll; ++k) Step(k);
      Advance(kUnroll);
    }
    meanwhile();
#pragma GCC unroll 4
    for (int k = 0; k < kUnroll - 1; ++k) {
      if (HWY_LIKELY(k < (steps & (kUnroll - 1)))) Step(k);
    }
  }

  LeftRows a;
  const float* panel;
};

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
