#pragma once

#include <concepts>
#include <cstdint>
#include <limits>

#include "kernels/base/elements.h"

namespace nightbench::kernels {

// Kernels may read, but never write, this far past the last element of any operand.
inline constexpr int64_t kReadSlackBytes = 256;

inline constexpr int64_t kLineBytes = 64;

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

// A half-open interval of indexes.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
};

// Contiguous rows, `stride` elements apart. The stride may be zero or negative.
template <class Pointer>
struct BasicRows {
  Pointer data{};
  int64_t stride = 0;

  Pointer operator[](int64_t row) const { return data + row * stride; }
  BasicRows From(int64_t row, int64_t column = 0) const {
    return {data ? data + (row * stride + column) : data, stride};
  }
  template <class Other>
    requires std::convertible_to<Pointer, Other>
  operator BasicRows<Other>() const {
    return {data, stride};
  }
};

template <class T>
using Rows = BasicRows<T*>;
using InputRows = BasicRows<InputPointer>;
using OutputRows = BasicRows<OutputPointer>;

template <class Byte>
constexpr int64_t StrideBytes(BasicRows<AnyPointer<Byte>> rows) {
  return rows.stride * BytesOf(rows.data.element);
}

// For rows that are known to hold float32.
template <class Byte>
auto AsFloats(BasicRows<AnyPointer<Byte>> rows) {
  return BasicRows<decltype(rows.data.template As<float>())>{rows.data.template As<float>(),
                                                             rows.stride};
}

// Calls `action` with rows of the real type.
template <class Byte, class Action>
void Visit(BasicRows<AnyPointer<Byte>> rows, const Action& action) {
  rows.data.Visit([&]<class T>(T* data) { action(Rows<T>{data, rows.stride}); });
}

// A matrix with any two strides.
template <class Pointer>
struct BasicStrided {
  Pointer data{};
  int64_t row_stride = 0;
  int64_t column_stride = 0;

  auto& operator()(int64_t row, int64_t column) const { return *From(row, column).data; }
  BasicStrided From(int64_t row, int64_t column) const {
    return {data + (row * row_stride + column * column_stride), row_stride, column_stride};
  }
  BasicStrided Transposed() const { return {data, column_stride, row_stride}; }
};

template <class T>
using Strided = BasicStrided<T*>;
using InputMatrix = BasicStrided<InputPointer>;

// f(x) = clamp(function(x), low, high). The default is the identity. NaN stays NaN.
struct Activation {
  enum class Function {
    kNone,
    kSigmoid,
    kSwish,
    kTanh,
    kLeakyRelu,    // alpha * x where x is negative.
    kHardSigmoid,  // alpha * x + beta, kept within [0, 1].
    kHardSwish,
    kGelu,
    kGeluTanh,
    kErf,
    kExp,
    kLog,
    kSqrt,
  };

  Function function = Function::kNone;
  float low = -kInfinity;
  float high = kInfinity;
  float alpha = 0;
  float beta = 0;

  bool clamps() const { return low > -kInfinity || high < kInfinity; }
  bool is_identity() const { return function == Function::kNone && !clamps(); }
  bool operator==(const Activation&) const = default;
};

}  // namespace nightbench::kernels
