#pragma once

#include "kernels/base/types.h"

// In all of these the output may be the input itself, but may not overlap it otherwise.
namespace nightbench::kernels {

// out = activation(in).
void Activate(const Activation& activation, Rows<const float> in, OutputRows out, int64_t rows,
              int64_t columns);

// What to do to each element of a row, in this order.
struct Affine {
  const float* scale = nullptr;  // One for each column.
  const float* shift = nullptr;  // One for each column.
  float low = -kInfinity;
  float high = kInfinity;
  Precision rounding = Precision::kFp32;

  bool clamps() const { return low > -kInfinity || high < kInfinity; }
  bool is_identity() const { return !scale && !shift && !clamps() && rounding == Precision::kFp32; }
};

// A shift needs a scale.
void ApplyAffine(const Affine& affine, InputRows in, OutputRows out, int64_t rows, int64_t columns);

enum class BinaryOp { kAdd, kSub, kMul, kDiv };

// out = a op b. Fast where the column strides are 0 or 1.
void Binary(BinaryOp op, Strided<const float> a, Strided<const float> b, Rows<float> out,
            int64_t rows, int64_t columns);

}  // namespace nightbench::kernels
