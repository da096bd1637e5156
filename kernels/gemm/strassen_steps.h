#pragma once

#include <cstdint>
#include <vector>

#include "kernels/base/types.h"

namespace nightbench::kernels {

inline constexpr int kMaxTerms = 4;
// Beyond this, the rows of a strip's sums and products would crowd the first-level cache.
inline constexpr int64_t kMaxStrassenSide = 512;
// The extra line keeps those rows out of each other's cache sets.
inline constexpr int64_t kSummedStride = kMaxStrassenSide + 16;

// One block of a matrix that is cut into a square grid, with a sign.
struct Term {
  int row;
  int column;
  float sign = 1;
  // For c: whether this is the first, or the last, product that goes into the block.
  bool is_first = false;
  bool is_last = false;
};

// (the sum of a's terms) * (the sum of b's terms) is added to each of c's terms.
// Half of a's or b's terms may be negative, and then come last.
struct StrassenStep {
  std::vector<Term> a;
  std::vector<Term> b;
  std::vector<Term> c;
};

// The size of the grid's blocks, and where in b the grid lies.
struct StrassenBlock {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  int64_t first_column = 0;
  int64_t first_depth = 0;
  bool ends_depth = true;
};

// Strips take turns with the two buffers of each kind.
struct StrassenScratch {
  const float* zeros;
  float* sums[2];
  float* products[2];
  float* weights[2];
};

// 7 steps for one level, and 49 for two.
const std::vector<StrassenStep>& StrassenSteps(int levels);

}  // namespace nightbench::kernels
