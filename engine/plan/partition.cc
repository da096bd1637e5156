#include "engine/plan/partition.h"

#include <algorithm>

namespace nightbench::engine {

using kernels::CeilDiv;

Range Part::Of(int64_t total, int64_t granule) const {
  const int64_t granules = CeilDiv(total, granule);
  const auto cut = [&](int64_t at) { return std::min(total, granules * at / count * granule); };
  return {cut(index), cut(index + 1)};
}

Grid::Grid(Axis rows, Axis columns, int64_t threads) : rows_(rows), columns_(columns) {
  // Fetching an operand from the shared cache takes as long as about this many multiply-adds.
  constexpr int64_t kFetchCost = 6;
  const auto largest = [](Axis axis, int64_t parts) {
    return std::min(axis.size, CeilDiv(CeilDiv(axis.size, axis.granule), parts) * axis.granule);
  };
  int64_t least = std::numeric_limits<int64_t>::max();
  for (int64_t row_parts = threads; row_parts >= 1; --row_parts) {
    const int64_t height = largest(rows, row_parts);
    const int64_t width = largest(columns, threads / row_parts);
    const int64_t cost = height * width + kFetchCost * (height + width);
    if (cost < least) {
      least = cost;
      row_parts_ = row_parts;
      column_parts_ = threads / row_parts;
    }
  }
}

Range Grid::RowsOf(Part part) const {
  // Threads beyond the grid get an empty range past the last row.
  return Part{part.index / column_parts_, row_parts_}.Of(rows_.size, rows_.granule);
}

Range Grid::ColumnsOf(Part part) const {
  return Part{part.index % column_parts_, column_parts_}.Of(columns_.size, columns_.granule);
}

}  // namespace nightbench::engine
