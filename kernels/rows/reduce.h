#pragma once

#include <span>

#include "kernels/base/types.h"

namespace nightbench::kernels {

// out[column] = the sum, or the mean, of that column.
void SumOfColumns(InputRows in, int64_t rows, int64_t columns, float* out);
void MeanOfColumns(InputRows in, int64_t rows, int64_t columns, float* out);

// The same for each column's distance from centres[column], and for the square of that distance.
void MomentsOfColumns(Rows<const float> in, const float* centres, int64_t rows, int64_t columns,
                      float* distances, float* squares);

// (in - centres) * factors + shifts, each with one for a column. Subtracting first loses nothing to
// a mean that dwarfs the deviation.
struct Standardization {
  const float* centres;
  const float* factors;
  const float* shifts;
};
void Standardize(Rows<const float> in, const Standardization& columns_by, OutputRows out,
                 int64_t rows, int64_t columns);

// The first index of the largest element, as if the row's negation followed it when `mirrored`.
// With NaN in the row, it is some valid index.
int64_t IndexOfMax(const float* row, int64_t count, bool mirrored);

// Each row over the root of its mean square plus epsilon, times `scale` (one for each column).
void RmsNorm(InputRows in, const float* scale, float epsilon, OutputRows out, int64_t rows,
             int64_t columns);

// The same for each row less its mean, plus `shift` (one for each column) unless that is null.
void LayerNorm(Rows<const float> in, const float* scale, const float* shift, float epsilon,
               OutputRows out, int64_t rows, int64_t columns);

float SumOfRow(const float* row, int64_t count);

void Softmax(const float* in, float* out, int64_t count);

// Each row times its factor.
void ScaleRows(Rows<const float> in, std::span<const float> factors, OutputRows out, int64_t count);

}  // namespace nightbench::kernels
