#pragma once

#include "kernels/gemm/pack.h"

// Pairing and Strassen add values that the plain product only multiplies, and a sum loses the
// smaller one's digits. So the right operand's rows and columns are first brought to one magnitude,
// by powers of two. The left operand takes on the rows' magnitudes: a large value there is then one
// that matters to the result.
namespace nightbench::kernels {

// Scales what PackMatrix wrote, and fills in the layout's tables.
void ScaleMatrix(const PackedLayout& layout, std::byte* packed);

// Multiplies one float32 panel's rows by their factors, and divides its columns by the magnitudes
// that they then have.
void ScalePanel(const float* panel, int64_t depth, const float* row_factors, float* to,
                float* column_magnitudes);

// The magnitude of each column, and its reciprocal. Both have room for whole vectors.
void MeasureColumns(Rows<const float> in, int64_t rows, int64_t columns, float* magnitudes,
                    float* reciprocals);

}  // namespace nightbench::kernels
