// Operators that find the largest or smallest elements along an axis.
#include <cmath>
#include <numeric>
#include <span>

#include "engine/graph/inference.h"
#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"
#include "engine/reference/reference.h"
#include "kernels/rows/reduce.h"

namespace nightbench::engine {
namespace {

bool IsTopK(const Node& node) { return node.Is(kTopK) || node.Is(kTopKIndices); }

int64_t GivenAxis(const Node& node) { return node.Get<int64_t>("axis", IsTopK(node) ? -1 : 0); }

// Which elements come first.
struct Ranking {
  explicit Ranking(const Node& node)
      : largest(IsTopK(node) ? node.Get<int64_t>("largest", 1) != 0 : node.Is(kArgMax)),
        prefers_last(node.Get<int64_t>("select_last_index") != 0),
        mirrored(node.attributes.contains(kMirrored)) {}

  // NaN counts as the largest of all, so that sorting has a strict order.
  template <class T>
  bool Precedes(const T* line, int64_t a, int64_t b) const {
    const auto key = [&](int64_t i) { return std::pair(std::isnan(line[i]), line[i]); };
    if (key(a) < key(b)) return !largest;
    if (key(b) < key(a)) return largest;
    return prefers_last ? a > b : a < b;
  }

  bool largest;
  bool prefers_last;
  bool mirrored;
};

Type InferRanked(Inference& inference) {
  const Node& node = inference.node();
  const Type& input = inference.Input(0);
  inference.Require(input.dtype == DType::kFloat32 || input.dtype == DType::kInt64,
                    "the input must hold numbers");
  const int64_t axis = inference.Axis(GivenAxis(node), input.rank());
  inference.Require(!IsTopK(node) || inference.Contents(1).size() == 1, "K must be one number");
  Type type{node.Is(kTopK) ? input.dtype : DType::kInt64, input.shape};
  type.shape[axis] = IsTopK(node) ? inference.Contents(1).front() : 1;
  const Dim spare = input.shape[axis] - type.shape[axis];
  inference.Require(!spare.is_constant() || spare.value() >= 0, "the axis has too few elements");
  if (node.Get<int64_t>("keepdims", 1) == 0) type.shape.erase(type.shape.begin() + axis);
  return type;
}

// Sorts in linear time, unless the values span more numbers than there are values.
bool TryCountingSort(const Ranking& ranking, std::span<const int64_t> line, int64_t* order,
                     int64_t* starts) {
  const auto [low, high] = std::ranges::minmax(line);
  if (static_cast<uint64_t>(high) - static_cast<uint64_t>(low) >= line.size()) return false;
  const auto rank_of = [&](int64_t value) { return ranking.largest ? high - value : value - low; };
  int64_t* const end = std::fill_n(starts, high - low + 1, 0);
  for (const int64_t value : line) ++starts[rank_of(value)];
  std::exclusive_scan(starts, end, starts, int64_t{0});
  for (int64_t i = 0; i < std::ssize(line); ++i) order[starts[rank_of(line[i])]++] = i;
  return true;
}

// Leaves the indexes of the first `count` elements at the start of `order`, which has room for
// twice the line.
template <class T>
void Rank(const Ranking& ranking, std::span<const T> line, int64_t count, int64_t* order) {
  const int64_t size = std::ssize(line);
  if constexpr (std::is_same_v<T, float>) {
    if (count == 1 && ranking.largest && !ranking.prefers_last && size <= INT32_MAX) {
      *order = kernels::IndexOfMax(line.data(), size, ranking.mirrored);
      return;
    }
  } else if (count > 1 && TryCountingSort(ranking, line, order, order + size)) {
    return;
  }
  std::iota(order, order + size, 0);
  std::partial_sort(order, order + count, order + size,
                    [&](int64_t a, int64_t b) { return ranking.Precedes(line.data(), a, b); });
}

template <class T>
View PlanRankedAs(Planner& planner) {
  const View input = planner.Input(0);
  const int64_t rank = input.layout.rank();
  const int64_t axis = (GivenAxis(planner.node()) + rank) % rank;
  Order order = RowMajor(rank);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  const View lines = planner.Matrix(input, order);
  const int64_t size = input.shape()[axis];
  Shape shape = input.shape();
  const int64_t count = shape[axis] = IsTopK(planner.node()) ? planner.shape()[axis] : 1;
  const View output = planner.Allocate(planner.dtype(), Layout::Dense(shape, order));

  const auto run = [=, ranking = Ranking(planner.node()), gives_values = planner.node().Is(kTopK)](
                       const Frame& frame, Part part) {
    auto* indexes = reinterpret_cast<int64_t*>(frame.scratch);
    const Range own = part.Of(lines.shape()[0]);
    for (int64_t row = own.begin; row < own.end; ++row) {
      const T* line = frame.Data<T>(lines) + row * lines.layout.strides[0];
      Rank<T>(ranking, {line, line + size}, count, indexes);
      if (gives_values) {
        std::transform(indexes, indexes + count, frame.Data<T>(output) + row * count,
                       [&](int64_t index) { return line[index]; });
      } else {
        std::copy_n(indexes, count, frame.Data<int64_t>(output) + row * count);
      }
    }
  };
  planner.Emit({"rank", {lines}, output, run, 2 * size * int64_t{sizeof(int64_t)}});
  return output.With(output.layout.Reshaped(planner.shape()).value());
}

View PlanRanked(Planner& planner) {
  return planner.Input(0).dtype == DType::kFloat32 ? PlanRankedAs<float>(planner)
                                                   : PlanRankedAs<int64_t>(planner);
}

Array InterpretRanked(const Reference& reference) {
  const Node& node = reference.node();
  const Array& input = reference.Input(0);
  const int64_t axis = (GivenAxis(node) + input.rank()) % input.rank();
  const int64_t size = input.shape[axis];
  const int64_t count = IsTopK(node) ? reference.shape()[axis] : 1;
  const int64_t step = Elements({input.shape.begin() + axis + 1, input.shape.end()});
  const Ranking ranking(node);
  Array output{reference.shape(), std::vector<double>(Elements(reference.shape()))};
  for (int64_t line = 0; line * count < std::ssize(output.values); ++line) {
    const auto value = [&](int64_t i) {
      return input.values[(line / step * size + i) * step + line % step];
    };
    Ints indexes = RowMajor(size);
    if (ranking.prefers_last) std::ranges::reverse(indexes);
    std::ranges::stable_sort(indexes, {}, [&](int64_t i) {
      return std::pair(std::isnan(value(i)) != ranking.largest,
                       ranking.largest ? -value(i) : value(i));
    });
    for (int64_t i = 0; i < count; ++i) {
      output.values[(line / step * count + i) * step + line % step] =
          node.Is(kTopK) ? value(indexes[i]) : indexes[i];
    }
  }
  return output;
}

}  // namespace

const Op kArgMax{"ArgMax", InferRanked, PlanRanked, InterpretRanked};
const Op kArgMin{"ArgMin", InferRanked, PlanRanked, InterpretRanked};
const Op kTopK{"TopK", InferRanked, PlanRanked, InterpretRanked};
const Op kTopKIndices{"TopKIndices", InferRanked, PlanRanked, InterpretRanked};

}  // namespace nightbench::engine
