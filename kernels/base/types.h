#pragma once

#include <cstdint>
#include <limits>

namespace nightbench::kernels {

// Kernels may read, but never write, this far past the last element of any operand.
inline constexpr int64_t kReadSlackBytes = 256;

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
template <class T>
struct Rows {
  T* data = nullptr;
  int64_t stride = 0;

  T* operator[](int64_t row) const { return data + row * stride; }
  Rows From(int64_t row, int64_t column = 0) const {
    return {data ? (*this)[row] + column : nullptr, stride};
  }
  operator Rows<const T>() const { return {data, stride}; }
};

// A matrix with any two strides.
template <class T>
struct Strided {
  T* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 0;

  T& operator()(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  Strided From(int64_t row, int64_t column) const {
    return {&(*this)(row, column), row_stride, column_stride};
  }
  Strided Transposed() const { return {data, column_stride, row_stride}; }
};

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
