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

// Hides where a pointer came from. GCC would otherwise keep each address that follows from it on
// the stack, which costs more than stepping the pointer again.
template <class T>
HWY_INLINE T* Opaque(T* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

// sum += a * b. Left to choose among x86's three forms, GCC moves and spills the accumulators.
HWY_INLINE void AddProduct(Floats a, Floats b, Floats& sum) {
#if HWY_ARCH_X86 && HWY_NATIVE_FMA
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

// The first `count` lanes of `value`, then `rest`.
HWY_INLINE Floats FirstLanes(Floats value, int64_t count, Floats rest) {
  return hn::IfThenElse(hn::FirstN(FloatTag(), count), value, rest);
}

// Writes fewer lanes than a vector has. Masked stores are slow on AMD.
HWY_INLINE void WriteFirst(Floats value, float* to, int64_t count) {
  HWY_ALIGN float lanes[kLanes];
  Write(value, lanes);
  const float* from = lanes;
#pragma GCC unroll 4
  for (int64_t piece = kLanes / 2; piece > 0; piece >>= 1) {
    if ((count & piece) == 0) continue;
    __builtin_memcpy(to, from, piece * sizeof(float));
    to += piece;
    from += piece;
  }
}

// Writes value_at(column) over a row. A ragged end is one whole vector that overlaps its
// neighbour. It is computed first, so in place works.
template <class ValueAt>
HWY_INLINE void FillRow(float* row, int64_t count, const ValueAt& value_at) {
  if (count < kLanes) return WriteFirst(value_at(0), row, count);
  const int64_t last = count - kLanes;
  const Floats end = value_at(last);
  for (int64_t column = 0; column < last; column += kLanes) Write(value_at(column), row + column);
  Write(end, row + last);
}

// These keep NaN. x86 returns the second operand when either is one; Highway's Arm version drops
// it.
HWY_INLINE Floats AtLeast(Floats x, Floats low) {
  return HWY_ARCH_X86 ? hn::Max(low, x) : hn::IfThenElse(hn::Lt(x, low), low, x);
}
HWY_INLINE Floats AtMost(Floats x, Floats high) {
  return HWY_ARCH_X86 ? hn::Min(high, x) : hn::IfThenElse(hn::Gt(x, high), high, x);
}
HWY_INLINE Floats Clamp(Floats x, Floats low, Floats high) { return AtMost(AtLeast(x, low), high); }

// To the nearest bf16, ties to even, as the hardware conversion does.
HWY_INLINE Floats RoundToBf16(Floats x) {
  const Bits bits = ToBits(x);
  const Bits odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(BitsTag(), 1));
  const Bits rounded = hn::Add(hn::Add(bits, odd), hn::Set(BitsTag(), 0x7FFF));
  // The carry could turn a NaN into a number.
  return FromBits(HighHalves(hn::Or(rounded, ToBits(hn::VecFromMask(FloatTag(), hn::IsNaN(x))))));
}

// exp(sign * x) = 2^rest * power_of_two, with rest in [-0.5, 0.5].
struct ReducedExp {
  Floats rest;
  Floats power_of_two;
};

// For sign * x within [-88, 88.8]: those ends give 0 and infinity.
template <int kSign>
HWY_INLINE ReducedExp ReduceExp(Floats x) {
  // Adding this rounds to an integer, and leaves it with its exponent bias in the low bits.
  const Floats magic = Splat(0x1.8p23F + 127);
  const Floats log2_e = Splat(kSign * 1.44269504F);
  const Floats shifted = hn::MulAdd(x, log2_e, magic);
  return {hn::MulSub(x, log2_e, hn::Sub(shifted, magic)),
          FromBits(hn::ShiftLeft<23>(ToBits(shifted)))};
}

// In place, for values within [-88, 88.8]. The relative error is under 3e-7 + 2e-8 * |x|, or
// 8e-8 * |x| without FMA. Several go step by step together, so that none waits for its own last
// step.
template <size_t kCount>
HWY_INLINE void ExpsInRange(Floats (&values)[kCount]) {
  ReducedExp reduced[kCount];
#pragma GCC unroll 8
  for (size_t i = 0; i < kCount; ++i) {
    reduced[i] = ReduceExp<1>(values[i]);
    values[i] = Splat(1.32647272e-3F);
  }
  // A minimax fit of 2^rest.
  constexpr float kTerms[] = {9.67151281e-3F, 5.55073374e-2F, 2.40222421e-1F, 6.93146978e-1F, 1};
#pragma GCC unroll 5
  for (const float term : kTerms) {
#pragma GCC unroll 8
    for (size_t i = 0; i < kCount; ++i)
      values[i] = hn::MulAdd(values[i], reduced[i].rest, Splat(term));
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < kCount; ++i) values[i] = hn::Mul(values[i], reduced[i].power_of_two);
}

HWY_INLINE Floats ExpInRange(Floats x) {
  Floats values[] = {x};
  ExpsInRange(values);
  return values[0];
}

// exp(x) for x <= 0, minus infinity included.
HWY_INLINE Floats ExpOfNegative(Floats x) { return ExpInRange(AtLeast(x, Splat(-88))); }

// Multiplies each of `values` by 1 / (1 + exp(-x)), for any x. The relative error is 5e-7 more than
// exp's, down to 1e-36.
template <size_t kCount>
HWY_INLINE void TimesLogistics(const Floats (&x)[kCount], Floats (&values)[kCount]) {
  ReducedExp reduced[kCount];
#pragma GCC unroll 8
  for (size_t i = 0; i < kCount; ++i)
    reduced[i] = ReduceExp<-1>(Clamp(x[i], Splat(-88.8F), Splat(88)));
  // 2^rest is above / below, a minimax fit that shares its division with the function's own.
  Floats above[kCount];
  Floats below[kCount];
#pragma GCC unroll 8
  for (size_t i = 0; i < kCount; ++i) {
    const Floats rest = reduced[i].rest;
    const Floats even = hn::MulAdd(rest, rest, Splat(25.0391075F));
    above[i] = hn::MulAdd(rest, Splat(8.67783913F), even);
    below[i] = hn::NegMulAdd(rest, Splat(8.67783913F), even);
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < kCount; ++i)
    above[i] = hn::MulAdd(above[i], reduced[i].power_of_two, below[i]);
#pragma GCC unroll 8
  for (size_t i = 0; i < kCount; ++i) values[i] = hn::Mul(values[i], hn::Div(below[i], above[i]));
}

HWY_INLINE Floats Logistic(Floats x) {
  Floats values[] = {Splat(1)};
  TimesLogistics({x}, values);
  return values[0];
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
