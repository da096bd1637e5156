#pragma once

#include "kernels/base/types.h"

namespace nightbench::engine {

using kernels::Range;

// One thread's share of a step.
struct Part {
  int64_t index = 0;
  int64_t count = 1;

  // Its share of [0, total), cut at multiples of `granule`.
  Range Of(int64_t total, int64_t granule = 1) const;
};

// Shares out the rows and columns of a matrix product.
class Grid {
 public:
  struct Axis {
    int64_t size;
    int64_t granule;
  };

  // Picks the cut with the least work for the busiest thread, counting the operands that it reads.
  Grid(Axis rows, Axis columns, int64_t threads);

  Range RowsOf(Part part) const;
  Range ColumnsOf(Part part) const;

 private:
  Axis rows_;
  Axis columns_;
  int64_t row_parts_ = 1;
  int64_t column_parts_ = 1;
};

}  // namespace nightbench::engine
