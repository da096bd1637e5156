#include "kernels/prepared/product.h"

#include <algorithm>

#include "kernels/base/cpu.h"
#include "kernels/prepared/prepared.h"

namespace nightbench::kernels {
namespace {

// One block of a matrix that is cut into two by two, or not cut.
struct Quarter {
  int row = 0;
  int column = 0;
};

struct Target {
  Quarter quarter;
  float sign = 1;
  bool is_first = false;  // Of the products that go into this quarter.
  bool is_last = false;
};

// a * b is added to each target.
struct Step {
  Sum<Quarter> a;
  Sum<Quarter> b;
  int targets;
  Target c[2];
};

constexpr Step kWhole[] = {{{}, {}, 1, {{{}, 1, true, true}}}};

constexpr Step kStrassen[] = {
    {{{0, 0}, {1, 1}, 1}, {{0, 0}, {1, 1}, 1}, 2, {{{0, 0}, 1, true}, {{1, 1}, 1, true}}},
    {{{1, 0}, {1, 1}, 1}, {{0, 0}}, 2, {{{1, 0}, 1, true}, {{1, 1}, -1}}},
    {{{0, 0}}, {{0, 1}, {1, 1}, -1}, 2, {{{0, 1}, 1, true}, {{1, 1}}}},
    {{{1, 1}}, {{1, 0}, {0, 0}, -1}, 2, {{{0, 0}}, {{1, 0}, 1, false, true}}},
    {{{0, 0}, {0, 1}, 1}, {{1, 1}}, 2, {{{0, 0}, -1}, {{0, 1}, 1, false, true}}},
    {{{1, 0}, {0, 0}, -1}, {{0, 0}, {0, 1}, 1}, 1, {{{1, 1}, 1, false, true}}},
    {{{0, 1}, {1, 1}, -1}, {{1, 0}, {1, 1}, 1}, 1, {{{0, 0}, 1, false, true}}},
};

// The prepared rows stay in the second-level cache while every panel passes them.
int64_t LeftFloats() { return CacheBytes() * 9 / 16 / int64_t{sizeof(float)}; }

// A panel, and then its cross terms.
int64_t RightFloats() { return (kMaxPieceDepth + 2) * 2 * VectorLanes(); }

// Cuts a range into the fewest even pieces of at most `most`, at multiples of `granule`.
template <class Action>
void ForEachPiece(Range range, int64_t most, int64_t granule, const Action& action) {
  const int64_t granules = CeilDiv(range.size(), granule);
  const int64_t size = CeilDiv(granules, CeilDiv(granules, most / granule)) * granule;
  for (int64_t begin = range.begin; begin < range.end; begin += size)
    action(Range{begin, std::min(range.end, begin + size)});
}

// Some rows, columns and depth of a product. The depth lies within one block of the packed layout.
struct Block {
  Range rows;
  Range columns;
  Range depth;
};

class PreparedProduct {
 public:
  PreparedProduct(const PackedLayout& layout, const Product& product, bool pairs,
                  std::span<const Step> steps, std::byte* scratch)
      : layout_(layout),
        product_(product),
        pairs_(pairs),
        steps_(steps),
        parts_(steps.size() > 1 ? 2 : 1),
        right_(reinterpret_cast<float*>(scratch)),
        left_(right_ + RightFloats()) {}

  void Run() const {
    // The weights of so many columns, and their part of c, stay in the shared cache.
    constexpr int64_t kMostColumns = 1024;
    if (product_.rows == 0 || product_.columns.empty()) return;
    int64_t deepest = 0;
    for (int64_t k = product_.first_depth; k < product_.depth; k = DepthFrom(k).end)
      deepest = std::max(deepest, DepthFrom(k).size() / parts_);
    const int64_t strips = LeftFloats() / PreparedLayout{deepest}.StripFloats();
    const int64_t panel = layout_.panel_columns();
    ForEachPiece(product_.columns, parts_ * kMostColumns, parts_ * panel, [&](Range columns) {
      ForEachPiece({0, product_.rows}, parts_ * strips * kStripRows, parts_ * kStripRows,
                   [&](Range rows) { RunPiece(rows, columns); });
    });
  }

 private:
  // Strassen halves a block by itself.
  Range DepthFrom(int64_t k) const {
    return {k, std::min(product_.depth, parts_ == 2 ? layout_.BlockEnd(k) : layout_.PieceEnd(k))};
  }

  const float* Table(int64_t offset) const {
    return reinterpret_cast<const float*>(product_.b + offset);
  }

  void RunPiece(Range rows, Range columns) const {
    for (int64_t k = product_.first_depth; k < product_.depth;) {
      const Block block{rows, columns, DepthFrom(k)};
      k = block.depth.end;
      const bool ends_columns = k == product_.depth && rows.end == product_.rows;
      const Block next{rows,
                       ends_columns ? Range{columns.end, columns.end + columns.size()} : columns,
                       DepthFrom(k < product_.depth ? k : product_.first_depth)};
      for (const Step& step : steps_) {
        const bool is_last = &step == &steps_.back();
        RunStep(block, step, is_last ? next : block, is_last ? steps_.front() : (&step)[1]);
      }
    }
  }

  int64_t Height(const Block& block) const {
    return RoundUp(CeilDiv(block.rows.size(), parts_), kStripRows);
  }

  Range RowsOf(const Block& block, Quarter quarter) const {
    const int64_t begin = std::min(block.rows.end, block.rows.begin + quarter.row * Height(block));
    return {begin, std::min(block.rows.end, begin + Height(block))};
  }

  LeftTerm LeftOf(const Block& block, Quarter quarter) const {
    Range rows = RowsOf(block, quarter);
    if (rows.empty()) rows.begin = rows.end - 1;  // Any row will do: its results go nowhere.
    const int64_t k = block.depth.begin + quarter.column * (block.depth.size() / 2);
    return {product_.a.From(rows.begin, k), rows.size(), Table(layout_.RowMagnitudeOffset(k)),
            product_.a_affine.From(k)};
  }

  const std::byte* RightOf(const Block& block, Quarter quarter) const {
    const int64_t k = block.depth.begin + quarter.row * (block.depth.size() / 2);
    const int64_t column = block.columns.begin + quarter.column * (block.columns.size() / 2);
    return product_.b + layout_.Offset(k, column);
  }

  Sum<const std::byte*> RightOf(const Block& block, const Sum<Quarter>& sum) const {
    return {RightOf(block, sum.first), RightOf(block, sum.second), sum.sign};
  }

  bool Finishes(const Block& block, const Target& target) const {
    return target.is_last && block.depth.end == product_.depth;
  }

  // For the panel that lies `at` columns into the quarter.
  Destination DestinationOf(const Block& block, const Target& target, int64_t at) const {
    const Range rows = RowsOf(block, target.quarter);
    const int64_t column =
        block.columns.begin + target.quarter.column * (block.columns.size() / 2) + at;
    const Rows<float> c = product_.c.From(rows.begin, column - product_.columns.begin);
    Destination destination{c,
                            rows.size(),
                            c,
                            block.columns.size(),
                            Table(layout_.ColumnMagnitudeOffset(column)),
                            target.sign};
    if (target.is_first && block.depth.begin == product_.first_depth) {
      destination.from = product_.addend.From(rows.begin, column);
      destination.from_columns = product_.addend_columns - column;
      destination.bias = product_.bias ? product_.bias + column : nullptr;
    }
    if (Finishes(block, target) && !calls_function()) {
      destination.low = product_.activation.low;
      destination.high = product_.activation.high;
    }
    return destination;
  }

  bool calls_function() const {
    return product_.activation.function != Activation::Function::kNone;
  }

  void RunStep(const Block& block, const Step& step, const Block& next_block,
               const Step& next_step) const {
    const PreparedLayout prepared{block.depth.size() / parts_, pairs_};
    PrepareLeft(prepared, {LeftOf(block, step.a.first), LeftOf(block, step.a.second), step.a.sign},
                Height(block) / kStripRows, left_);
    const int64_t panel = layout_.panel_columns();
    const int64_t row_bytes = panel * layout_.element_bytes();
    const int64_t panel_bytes = layout_.BlockDepthAt(block.depth.begin) * row_bytes;
    const int64_t width = block.columns.size() / parts_;
    Destination destinations[2];
    for (int i = 0; i < step.targets; ++i) destinations[i] = DestinationOf(block, step.c[i], 0);
    Sum<const std::byte*> right = RightOf(block, step.b);
    // The tables hold the cross terms of whole pieces.
    const bool in_place = parts_ == 1 && !layout_.bf16() && product_.first_depth == 0 &&
                          product_.depth == layout_.depth();
    float* const own_cross_terms = right_ + kMaxPieceDepth * panel;
    const float* cross_terms =
        in_place ? Table(layout_.CrossTermOffset(block.depth.begin, block.columns.begin))
                 : own_cross_terms;
    const auto bytes = static_cast<size_t>(prepared.depth * row_bytes);
    int64_t activated = 0;

    for (int64_t at = 0; at < width; at += panel) {
      const auto* rows = in_place ? reinterpret_cast<const float*>(right.first) : right_;
      if (!in_place) PrepareRight(right, prepared.depth, layout_.bf16(), right_, own_cross_terms);
      right.first += panel_bytes;
      right.second += panel_bytes;
      const int64_t end = std::min(width, at + panel);
      if (end == width) right = RightOf(next_block, next_step.b);
      const std::span<const std::byte> upcoming[] = {{right.first, bytes}, {right.second, bytes}};
      const size_t fetched = product_.b_is_cached ? 0 : right.sign == 0 ? 1 : 2;
      MultiplyPanel(prepared, {.left = left_,
                               .right = rows,
                               .cross_terms = cross_terms + (in_place ? at : 0),
                               .columns = end - at,
                               .depth = prepared.depth,
                               .destinations = std::span(destinations).first(step.targets),
                               .upcoming = std::span(upcoming).first(fetched)});
      for (Destination& destination : destinations) destination.Advance(panel);
      // A function runs over several panels at once, while they are still in cache.
      if (!calls_function() || (end < width && end - activated < 8 * panel)) continue;
      for (const Target& target : std::span(step.c).first(step.targets)) {
        if (!Finishes(block, target)) continue;
        const Destination done = DestinationOf(block, target, activated);
        Activate(product_.activation, done.to, done.to, done.rows, end - activated);
      }
      activated = end;
    }
  }

  const PackedLayout& layout_;
  const Product& product_;
  bool pairs_;
  std::span<const Step> steps_;
  int64_t parts_;  // Into which each side of a block is cut.
  float* right_;
  float* left_;
};

}  // namespace

int64_t PreparedScratchBytes() { return (LeftFloats() + RightFloats()) * int64_t{sizeof(float)}; }

void MultiplyPrepared(const PackedLayout& layout, const Product& product, bool pairs,
                      std::byte* scratch) {
  PreparedProduct(layout, product, pairs, kWhole, scratch).Run();
}

void MultiplyByStrassen(const PackedLayout& layout, const Product& product, bool pairs,
                        std::byte* scratch) {
  PreparedProduct(layout, product, pairs, kStrassen, scratch).Run();
}

}  // namespace nightbench::kernels
