#pragma once

#include <span>

#include "kernels/base/types.h"

namespace nightbench::kernels {

// out[column] = the mean of that column.
void MeanOfColumns(Rows<const float> in, int64_t rows, int64_t columns, float* out);

// out[column] = the mean square of that column's distance from means[column].
void VarianceOfColumns(Rows<const float> in, const float* means, int64_t rows, int64_t columns,
                       float* out);

// The first index of the largest element, as if the row's negation followed it when `mirrored`.
// With NaN in the row, it is some valid index.
int64_t IndexOfMax(const float* row, int64_t count, bool mirrored);

// Each row over the root of its mean square plus epsilon, times `scale` (one for each column).
void RmsNorm(Rows<const float> in, const float* scale, float epsilon, Rows<float> out, int64_t rows,
             int64_t columns);

// The same for each row less its mean, plus `shift` (one for each column) unless that is null.
void LayerNorm(Rows<const float> in, const float* scale, const float* shift, float epsilon,
               Rows<float> out, int64_t rows, int64_t columns);

float SumOfRow(const float* row, int64_t count);

void Softmax(const float* in, float* out, int64_t count);

// Each row times its factor.
void ScaleRows(Rows<const float> in, std::span<const float> factors, Rows<float> out,
               int64_t count);

}  // namespace nightbench::kernels
