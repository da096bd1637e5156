#include "engine/plan/loop_nest.h"

#include <algorithm>

namespace nightbench::engine {

LoopNest::LoopNest(std::vector<View> views) : views_(std::move(views)) {
  const Layout& output = views_[0].layout;
  const Order order = output.order();
  // Built from the innermost axis out, starting with one of stride 1 that others can merge into.
  Shape shape{1};
  std::vector<Ints> strides(views_.size(), Ints{1});
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (output.shape[*axis] == 1) continue;
    const bool is_first = shape == Shape{1} && output.strides[*axis] == 1;
    bool adjoins = true;
    for (size_t i = 0; i < views_.size(); ++i) {
      const int64_t stride = views_[i].layout.strides[*axis];
      if (is_first) strides[i][0] = stride;
      adjoins = adjoins && stride == strides[i].back() * shape.back();
    }
    if (adjoins) {
      shape.back() *= output.shape[*axis];
      continue;
    }
    shape.push_back(output.shape[*axis]);
    for (size_t i = 0; i < views_.size(); ++i)
      strides[i].push_back(views_[i].layout.strides[*axis]);
  }
  shape.resize(std::max<size_t>(shape.size(), 2), 1);
  // Each matrix costs a call, so a tiny one takes its rows from the next axis instead.
  constexpr int64_t kTiny = 64;
  const bool swaps = shape.size() > 2 && shape[0] * shape[1] < kTiny && shape[2] > shape[1];
  if (swaps) std::swap(shape[1], shape[2]);
  for (size_t i = 0; i < views_.size(); ++i) {
    strides[i].resize(shape.size(), 0);
    if (swaps) std::swap(strides[i][1], strides[i][2]);
    views_[i].layout.shape.assign(shape.rbegin(), shape.rend());
    views_[i].layout.strides.assign(strides[i].rbegin(), strides[i].rend());
  }
}

bool LoopNest::HasContiguousRows(size_t index) const {
  return views_[index].layout.strides.back() == 1;
}

void LoopNest::Run(const Frame& frame, Part part,
                   const std::function<void(const Tile&)>& visit) const {
  const Shape& shape = views_[0].shape();
  const int64_t height = shape[shape.size() - 2];
  const int64_t all_rows = Elements(shape) / shape.back();
  // A few long rows are shared out by columns, at cache lines.
  const bool by_columns = all_rows < 8 * part.count && shape.back() > all_rows;
  const Range rows = by_columns ? Range{0, all_rows} : part.Of(all_rows);
  const Range columns = by_columns ? part.Of(shape.back(), 16) : Range{0, shape.back()};
  if (columns.empty()) return;

  Tile tile{};
  tile.nest_ = this;
  tile.frame_ = &frame;
  tile.column_ = columns.begin;
  tile.columns = columns.size();
  for (int64_t row = rows.begin; row < rows.end; row += tile.rows) {
    tile.matrix_ = row / height;
    tile.row_ = row % height;
    tile.rows = std::min(height - tile.row_, rows.end - row);
    visit(tile);
  }
}

}  // namespace nightbench::engine
