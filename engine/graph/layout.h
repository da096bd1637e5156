#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace nightbench::engine {

using Ints = std::vector<int64_t>;
using Shape = Ints;
// Axes from the outermost in memory to the innermost.
using Order = Ints;

int64_t Elements(const Shape& shape);

inline constexpr int64_t kMaxRank = 12;  // oneDNN's.
// 4 TB of floats: beyond any memory, and far from overflowing a byte count.
inline constexpr int64_t kMaxElements = int64_t{1} << 40;

// Whether the shape is within both, with no negative size. An empty axis counts as one element,
// since the strides of the others must still not overflow.
bool IsWithinLimits(const Shape& shape);
Order RowMajor(int64_t rank);
// Axis 1 goes innermost.
Order ChannelsLast(int64_t rank);

// Where a tensor's elements lie, counted in elements. Transposing, slicing, broadcasting and most
// reshapes only make a new layout.
struct Layout {
  Shape shape;
  Ints strides;
  int64_t offset = 0;

  // The innermost axis is padded to a multiple of `pitch`.
  static Layout Dense(const Shape& shape, const Order& order, int64_t pitch = 1);
  static Layout Dense(const Shape& shape) { return Dense(shape, RowMajor(std::ssize(shape))); }

  int64_t rank() const { return std::ssize(shape); }
  int64_t elements() const { return Elements(shape); }
  // From the first element to just past the last. Needs strides that are not negative.
  int64_t extent() const;
  Order order() const;
  bool IsDense(const Order& order) const;
  // The offset of an element, given its row-major index over the first `axes` axes.
  int64_t OffsetOf(int64_t index, int64_t axes) const;

  Layout Permuted(const Order& axes) const;
  Layout Sliced(int64_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  Layout BroadcastTo(const Shape& target) const;
  // Nothing if it would take a copy.
  std::optional<Layout> Reshaped(const Shape& target) const;
};

// Layout::OffsetOf for one index after another, with no division.
class LayoutWalk {
 public:
  LayoutWalk(const Layout& layout, int64_t axes, int64_t index);

  int64_t offset() const { return offset_; }

  void Next() {
    for (int64_t axis = std::ssize(position_) - 1; axis >= 0; --axis) {
      offset_ += layout_.strides[axis];
      if (++position_[axis] < layout_.shape[axis]) return;
      offset_ -= position_[axis] * layout_.strides[axis];
      position_[axis] = 0;
    }
  }

 private:
  const Layout& layout_;
  Ints position_;
  int64_t offset_;
};

}  // namespace nightbench::engine
