// Vector helpers for every kernel. Highway includes this file once for each target.
#if defined(NIGHTBENCH_KERNELS_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NIGHTBENCH_KERNELS_VECTOR_INL_H
#undef NIGHTBENCH_KERNELS_VECTOR_INL_H
#else
#define NIGHTBENCH_KERNELS_VECTOR_INL_H
#endif

#include <hwy/highway.h>

#include "kernels/base/types.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using BitsTag = hn::RebindToUnsigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Bits = hn::Vec<BitsTag>;
constexpr int64_t kLanes = HWY_LANES(float);

HWY_INLINE Floats Splat(float value) { return hn::Set(FloatTag(), value); }
HWY_INLINE Floats Read(const float* from) { return hn::LoadU(FloatTag(), from); }
HWY_INLINE void Write(Floats value, float* to) { hn::StoreU(value, FloatTag(), to); }
HWY_INLINE Bits ToBits(Floats value) { return hn::BitCast(BitsTag(), value); }
HWY_INLINE Floats FromBits(Bits bits) { return hn::BitCast(FloatTag(), bits); }
HWY_INLINE Bits HighHalves(Bits bits) { return hn::And(bits, hn::Set(BitsTag(), 0xFFFF0000)); }

// The first `count` lanes of `value`, then `rest`.
HWY_INLINE Floats FirstLanes(Floats value, int64_t count, Floats rest) {
  return hn::IfThenElse(hn::FirstN(FloatTag(), count), value, rest);
}

// Writes value_at(column) over a row. A ragged end is one whole vector that overlaps its
// neighbour, because masked stores are slow on AMD. It is computed first, so in place works.
template <class ValueAt>
HWY_INLINE void FillRow(float* row, int64_t count, const ValueAt& value_at) {
  if (count < kLanes) {
    hn::StoreN(value_at(0), FloatTag(), row, count);
    return;
  }
  const int64_t last = count - kLanes;
  const Floats end = value_at(last);
  for (int64_t column = 0; column < last; column += kLanes) Write(value_at(column), row + column);
  Write(end, row + last);
}

// Keeps NaN. x86 returns the second operand when either is one; Highway's Arm version drops it.
HWY_INLINE Floats Clamp(Floats x, Floats low, Floats high) {
  const Floats clamped = hn::Min(high, hn::Max(low, x));
  return HWY_ARCH_X86 ? clamped : hn::IfThenElse(hn::IsNaN(x), x, clamped);
}

// To the nearest bf16, ties to even, as the hardware conversion does.
HWY_INLINE Floats RoundToBf16(Floats x) {
  const Bits bits = ToBits(x);
  const Bits odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(BitsTag(), 1));
  return FromBits(HighHalves(hn::Add(hn::Add(bits, odd), hn::Set(BitsTag(), 0x7FFF))));
}

struct SplitExp {
  Floats fraction;
  Floats power_of_two;
};

// exp(sign * x) as a product, for sign * x within [-88, 88.8]: those ends give 0 and infinity.
// The relative error is under 3e-7 + 2e-8 * |x|.
template <int kSign>
HWY_INLINE SplitExp SplitExpOf(Floats x) {
  // Adding this rounds to an integer, and leaves it with its exponent bias in the low bits.
  const Floats magic = Splat(0x1.8p23F + 127);
  const Floats log2_e = Splat(kSign * 1.44269504F);
  const Floats shifted = hn::MulAdd(x, log2_e, magic);
  const Floats rest = hn::MulSub(x, log2_e, hn::Sub(shifted, magic));
  // A minimax fit of 2^rest on [-0.5, 0.5].
  Floats sum = hn::MulAdd(Splat(1.32647272e-3F), rest, Splat(9.67151281e-3F));
  sum = hn::MulAdd(sum, rest, Splat(5.55073374e-2F));
  sum = hn::MulAdd(sum, rest, Splat(2.40222421e-1F));
  sum = hn::MulAdd(sum, rest, Splat(6.93146978e-1F));
  return {hn::MulAdd(sum, rest, Splat(1)), FromBits(hn::ShiftLeft<23>(ToBits(shifted)))};
}

// exp(x) for x <= 0, minus infinity included.
HWY_INLINE Floats ExpOfNegative(Floats x) {
  const SplitExp exp =
      SplitExpOf<1>(HWY_ARCH_X86 ? hn::Max(Splat(-88), x) : Clamp(x, Splat(-88), Splat(0)));
  return hn::Mul(exp.fraction, exp.power_of_two);
}

// 1 + exp(-x), for any x.
HWY_INLINE Floats LogisticDivisor(Floats x) {
  const SplitExp exp = SplitExpOf<-1>(Clamp(x, Splat(-88.8F), Splat(88)));
  return hn::MulAdd(exp.fraction, exp.power_of_two, Splat(1));
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
