#include "engine/graph/layout.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "kernels/base/types.h"

namespace nightbench::engine {

int64_t Elements(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

bool IsWithinLimits(const Shape& shape) {
  int64_t room = kMaxElements;
  for (const int64_t size : shape) {
    if (size < 0) return false;
    room /= std::max<int64_t>(size, 1);
  }
  return room > 0 && std::ssize(shape) <= kMaxRank;
}

Order RowMajor(int64_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order ChannelsLast(int64_t rank) {
  Order order = RowMajor(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Layout Layout::Dense(const Shape& shape, const Order& order, int64_t pitch) {
  Layout layout{shape, Ints(shape.size())};
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    layout.strides[*axis] = stride;
    stride *= axis == order.rbegin() ? kernels::RoundUp(shape[*axis], pitch) : shape[*axis];
  }
  return layout;
}

int64_t Layout::extent() const {
  if (elements() == 0) return 0;
  int64_t last = 0;
  for (int64_t axis = 0; axis < rank(); ++axis) last += (shape[axis] - 1) * strides[axis];
  return last + 1;
}

Order Layout::order() const {
  Order axes = RowMajor(rank());
  // Among equal strides an axis of size 1 lies inside, as Dense puts it.
  std::ranges::stable_sort(axes, std::greater(),
                           [&](int64_t axis) { return std::pair(strides[axis], shape[axis] > 1); });
  return axes;
}

bool Layout::IsDense(const Order& order) const {
  const Layout dense = Dense(shape, order);
  return std::ranges::all_of(order, [&](int64_t axis) {
    return shape[axis] == 1 || strides[axis] == dense.strides[axis];
  });
}

int64_t Layout::OffsetOf(int64_t index, int64_t axes) const {
  int64_t sum = 0;
  for (int64_t axis = axes - 1; axis >= 0; index /= shape[axis--]) {
    sum += index % shape[axis] * strides[axis];
  }
  return sum;
}

LayoutWalk::LayoutWalk(const Layout& layout, int64_t axes, int64_t index)
    : layout_(layout), position_(axes), offset_(layout.OffsetOf(index, axes)) {
  for (int64_t axis = axes - 1; axis >= 0; index /= layout.shape[axis--])
    position_[axis] = index % layout.shape[axis];
}

Layout Layout::Permuted(const Order& axes) const {
  Layout permuted = *this;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    permuted.shape[axis] = shape[axes[axis]];
    permuted.strides[axis] = strides[axes[axis]];
  }
  return permuted;
}

Layout Layout::Sliced(int64_t axis, int64_t start, int64_t count, int64_t step) const {
  Layout slice = *this;
  slice.shape[axis] = count;
  if (count > 0) slice.offset += start * strides[axis];
  if (count > 1) slice.strides[axis] *= step;
  return slice;
}

Layout Layout::BroadcastTo(const Shape& target) const {
  Layout broadcast{target, Ints(target.size(), 0), offset};
  const int64_t added = std::ssize(target) - rank();
  for (int64_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == target[added + axis]) broadcast.strides[added + axis] = strides[axis];
  }
  return broadcast;
}

// From the innermost axis out, target axes use up runs of source axes that adjoin in memory.
std::optional<Layout> Layout::Reshaped(const Shape& target) const {
  Layout reshaped = Dense(target);
  reshaped.offset = offset;
  if (elements() == 0) return reshaped;
  int64_t source = rank();
  int64_t run = 1;
  int64_t stride = 1;
  for (int64_t axis = std::ssize(target) - 1; axis >= 0; --axis) {
    while (run % target[axis] != 0) {
      if (shape[--source] == 1) continue;
      if (run == 1) {
        stride = strides[source];
      } else if (strides[source] != stride * run) {
        return std::nullopt;
      }
      run *= shape[source];
    }
    reshaped.strides[axis] = stride;
    stride *= target[axis];
    run /= target[axis];
  }
  return reshaped;
}

}  // namespace nightbench::engine
