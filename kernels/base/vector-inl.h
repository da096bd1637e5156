// Vector helpers for every kernel. Highway includes this file once for each target.
#if defined(NIGHTBENCH_KERNELS_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NIGHTBENCH_KERNELS_VECTOR_INL_H
#undef NIGHTBENCH_KERNELS_VECTOR_INL_H
#else
#define NIGHTBENCH_KERNELS_VECTOR_INL_H
#endif

#include <array>

#include <hwy/highway.h>

#include "kernels/base/types.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using BitsTag = hn::RebindToUnsigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Bits = hn::Vec<BitsTag>;
using Bf16Tag = hn::Rebind<hwy::bfloat16_t, FloatTag>;
using Bf16PairTag = hn::Repartition<hwy::bfloat16_t, FloatTag>;
constexpr int64_t kLanes = HWY_LANES(float);
constexpr bool kHasManyRegisters = HWY_REGISTERS >= 32;

HWY_INLINE Floats Splat(float value) { return hn::Set(FloatTag(), value); }
HWY_INLINE Bits ToBits(Floats value) { return hn::BitCast(BitsTag(), value); }
HWY_INLINE Floats FromBits(Bits bits) { return hn::BitCast(FloatTag(), bits); }

// Kernels compute in float32, whatever they read and write.
HWY_INLINE Floats Read(const float* from) { return hn::LoadU(FloatTag(), from); }
HWY_INLINE Floats Read(const Bf16* from) {
  return hn::PromoteTo(FloatTag(),
                       hn::LoadU(Bf16Tag(), reinterpret_cast<const hwy::bfloat16_t*>(from)));
}

// bf16 is rounded to the nearest, with ties to even.
HWY_INLINE void Write(Floats value, float* to) { hn::StoreU(value, FloatTag(), to); }
HWY_INLINE void Write(Floats value, Bf16* to) {
  hn::StoreU(hn::DemoteTo(Bf16Tag(), value), Bf16Tag(), reinterpret_cast<hwy::bfloat16_t*>(to));
}

// Neighbouring vectors. Two of bf16 take one conversion and one store.
template <size_t kCount, class T>
HWY_INLINE void Write(const Floats (&values)[kCount], T* to) {
  constexpr size_t kInPairs = std::is_same_v<T, Bf16> ? kCount / 2 * 2 : 0;
#pragma GCC unroll 8
  for (size_t i = 0; i != kInPairs; i += 2) {
    hn::StoreU(hn::OrderedDemote2To(Bf16PairTag(), values[i], values[i + 1]), Bf16PairTag(),
               reinterpret_cast<hwy::bfloat16_t*>(to + i * kLanes));
  }
#pragma GCC unroll 8
  for (size_t i = kInPairs; i < kCount; ++i) Write(values[i], to + i * kLanes);
}

template <size_t kCount, class T>
HWY_INLINE void Read(const T* from, Floats (&values)[kCount]) {
#pragma GCC unroll 8
  for (size_t i = 0; i < kCount; ++i) values[i] = Read(from + i * kLanes);
}

// Hides where a pointer or a stride came from. GCC would otherwise keep each address that follows
// from it on the stack, which costs more than stepping the pointer again.
template <class T>
HWY_INLINE T Opaque(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

// sum += a * b. Left to choose among x86's three forms, GCC moves and spills the accumulators.
HWY_INLINE void AddProduct(Floats a, Floats b, Floats& sum) {
#if HWY_ARCH_X86 && HWY_NATIVE_FMA
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

// The same for one float in memory. AVX-512 broadcasts it within the FMA, which saves an issue
// slot.
HWY_INLINE void AddProduct(const float* a, Floats b, Floats& sum) {
#if HWY_ARCH_X86 && HWY_NATIVE_MASK
  asm volatile("vfmadd231ps %2%{1to16%}, %1, %0" : "+v"(sum.raw) : "v"(b.raw), "m"(*a));
#else
  AddProduct(Splat(*a), b, sum);
#endif
}

// The first `count` lanes of `value`, then `rest`.
HWY_INLINE Floats FirstLanes(Floats value, int64_t count, Floats rest) {
  return hn::IfThenElse(hn::FirstN(FloatTag(), count), value, rest);
}

// Writes fewer lanes than a vector has.
template <class T>
HWY_INLINE void WriteFirst(Floats value, T* to, int64_t count) {
#if HWY_ARCH_X86 && HWY_NATIVE_MASK
  if constexpr (std::is_same_v<T, float>) {
    hn::StoreN(value, FloatTag(), to, count);
  } else {
    hn::StoreN(hn::DemoteTo(Bf16Tag(), value), Bf16Tag(), reinterpret_cast<hwy::bfloat16_t*>(to),
               count);
  }
#else
  // AVX2's masked stores are slow on AMD.
  HWY_ALIGN T lanes[kLanes];
  Write(value, lanes);
  const T* from = lanes;
#pragma GCC unroll 4
  for (int64_t piece = kLanes / 2; piece > 0; piece >>= 1) {
    if ((count & piece) == 0) continue;
    __builtin_memcpy(to, from, piece * sizeof(T));
    to += piece;
    from += piece;
  }
#endif
}

// Writes value_at(column) over a row. A ragged end is one whole vector that overlaps its
// neighbour. It is computed first, so in place works.
template <class T, class ValueAt>
HWY_INLINE void FillRow(T* row, int64_t count, const ValueAt& value_at) {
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

HWY_INLINE Floats RoundToBf16(Floats x) {
  return hn::PromoteTo(FloatTag(), hn::DemoteTo(Bf16Tag(), x));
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

// Minimax fits of 2^rest, from the highest power down. The second is for results that are then
// rounded to bf16, and is off by at most 1.1e-4.
constexpr std::array kExpTerms = {1.32647272e-3F, 9.67151281e-3F, 5.55073374e-2F,
                                  2.40222421e-1F, 6.93146978e-1F, 1.0F};
constexpr std::array kRoughExpTerms = {5.50089311e-2F, 2.42210959e-1F, 6.93282927e-1F, 1.0F};

// In place, for values within [-88, 88.8]. The relative error is under 3e-7 + 2e-8 * |x|, or
// 8e-8 * |x| without FMA. Several go step by step together, so that none waits for its own last
// step.
template <auto kTerms = kExpTerms, size_t kCount>
HWY_INLINE void ExpsInRange(Floats (&values)[kCount]) {
  ReducedExp reduced[kCount];
#pragma GCC unroll 8
  for (size_t i = 0; i < kCount; ++i) {
    reduced[i] = ReduceExp<1>(values[i]);
    values[i] = Splat(kTerms[0]);
  }
#pragma GCC unroll 5
  for (size_t term = 1; term < kTerms.size(); ++term) {
#pragma GCC unroll 8
    for (size_t i = 0; i < kCount; ++i)
      values[i] = hn::MulAdd(values[i], reduced[i].rest, Splat(kTerms[term]));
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
#if HWY_ARCH_X86 && HWY_NATIVE_MASK
  // AVX-512 splits and scales in one instruction each, on its adders, and both take infinities.
  const auto reduce = [](Floats value) HWY_ATTR {
    const Floats exponent = hn::Mul(value, Splat(-1.44269504F));
    const Floats rest{_mm512_reduce_ps(exponent.raw, _MM_FROUND_TO_NEAREST_INT)};
    return ReducedExp{rest, hn::Sub(exponent, rest)};
  };
  const auto scale_and_add = [](Floats value, Floats exponent, Floats added) HWY_ATTR {
    return hn::Add(hn::MulByFloorPow2(value, exponent), added);
  };
#else
  const auto reduce = [](Floats value) HWY_ATTR {
    return ReduceExp<-1>(Clamp(value, Splat(-88.8F), Splat(88)));
  };
  const auto scale_and_add = [](Floats value, Floats power, Floats added)
                                 HWY_ATTR { return hn::MulAdd(value, power, added); };
#endif
  ReducedExp reduced[kCount];
#pragma GCC unroll 8
  for (size_t i = 0; i < kCount; ++i) reduced[i] = reduce(x[i]);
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
    above[i] = scale_and_add(above[i], reduced[i].power_of_two, below[i]);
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
