#pragma once

#include "kernels/base/types.h"

namespace nightbench::kernels {

// A score with a bias this low is masked: it gets no weight, whatever its value.
inline constexpr float kMaskingBias = -1e30F;

struct ScoreRows {
  Rows<float> scores;  // With room for whole vectors. They are overwritten.
  float scale = 1;
  Rows<const float> bias;  // Optional.
  int64_t rows = 0;
  int64_t columns = 0;
};

// Writes exp(scale * score + bias - the row's largest), with zeros up to a whole vector, and the
// sum of each row. `exps` may be the scores, or start where they do.
void Exponentiate(const ScoreRows& in, OutputRows exps, float* sums);

}  // namespace nightbench::kernels
