#pragma once

#include "kernels/base/types.h"

// Softmax down the columns of a panel, whose rows are seen a block at a time. Its state is two
// rows: each column's largest score so far, and its sum of exponentials.
namespace nightbench::kernels {

void BeginSoftmax(float* state);

// Turns a panel of scores into exp(score - largest), with its cross terms. `results` are those
// of the earlier blocks, and are brought to the new largest.
void AdvanceSoftmax(float* state, float* panel, float* cross_terms, int64_t scores,
                    bool round_to_bf16, float* results, int64_t result_rows);

// Divides the results by the sums.
void EndSoftmax(const float* state, bool zeroes_nan_columns, float* results, int64_t result_rows);

}  // namespace nightbench::kernels
