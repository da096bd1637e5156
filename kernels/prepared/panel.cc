#include "kernels/prepared/prepared.h"

#include <algorithm>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/prepared/panel.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/prepared/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

alignas(64) constexpr float kZeros[kPanelColumns] = {};

// Shares the lines of the upcoming ranges among a panel's tiles. A prefetch takes a slot that the
// paired steps need, so each tile fetches only in its first rounds.
class Fetcher {
 public:
  HWY_INLINE Fetcher(std::span<const std::span<const std::byte>> ranges, int64_t tiles,
                     int64_t rounds)
      : ranges_(ranges) {
    if (ranges.empty()) return;
    tiles_for_a_range_ = std::max<int64_t>(1, tiles / std::ssize(ranges));
    rounds_ = std::min(rounds, CeilDiv(std::ssize(ranges[0]), kLineBytes * tiles_for_a_range_));
  }

  // Returns how many lines the tile fetches.
  HWY_INLINE int64_t BeginTile() {
    if (--tiles_left_ > 0) return rounds_;
    if (ranges_.empty()) return rounds_ = 0;
    line_ = ranges_.front().data();
    ranges_ = ranges_.subspan(1);
    tiles_left_ = tiles_for_a_range_;
    return rounds_;
  }

  HWY_INLINE void FetchLine() {
    __builtin_prefetch(line_, 0, kToSecondLevel);
    line_ += kLineBytes;
  }

 private:
  std::span<const std::span<const std::byte>> ranges_;
  const std::byte* line_ = nullptr;
  int64_t tiles_for_a_range_ = 0;
  int64_t tiles_left_ = 0;
  int64_t rounds_ = 0;
};

// A destination that takes whole tiles, and where its next one goes.
template <bool kIsAlone>
class Cursor {
 public:
  HWY_INLINE Cursor(const Destination& destination, float* factors)
      : to_(destination.to),
        from_(destination.from),
        bias_(destination.bias ? destination.bias : kZeros),
        factors_(factors) {
    WritePanelRow<false>({Splat(destination.low), Splat(destination.high)},
                         factors + kPanelColumns);
    const bool adds = destination.from_columns > 0;
    if (!adds) from_ = {kIsAlone ? nullptr : std::exchange(bias_, kZeros), 0};
    finishes_ =
        (adds && destination.bias) || destination.low > -kInfinity || destination.high < kInfinity;
    for (int64_t at = 0; at < kPanelColumns; at += kLanes) {
      const Floats magnitudes =
          destination.magnitudes ? Read(destination.magnitudes + at) : Splat(1);
      Write(hn::Mul(magnitudes, Splat(destination.sign)), factors + at);
    }
  }

  HWY_INLINE void Prefetch() const { PrefetchRows<kStripRows>(to_); }

  template <int kVectors>
  HWY_INLINE void Take(TileSums<kStripRows, kVectors>& tile) {
    const auto store = [&](const auto& start, const auto& finish) HWY_ATTR {
      Floats factors[2];
      ReadPanelRow<false>(Opaque(factors_), factors);
      tile.ForEach([&](Floats sum, int, int at) HWY_ATTR {
        sum = hn::MulAdd(sum, factors[at / kLanes], start(at));
        Write(finish(sum, at), to_.data + at);
        if (at == (kVectors - 1) * kLanes) to_.data = Opaque(to_.data + to_.stride);
      });
    };
    const auto as_is = [](Floats value, int) HWY_ATTR { return value; };
    const auto clamped = [bounds = Opaque(factors_) + kPanelColumns](Floats value, int)
                             HWY_ATTR { return Clamp(value, Read(bounds), Read(bounds + kLanes)); };
    if (kIsAlone && from_.data == nullptr) {
      Floats bias[2];
      ReadPanelRow<false>(bias_, bias);
      const auto from_bias = [&](int at) HWY_ATTR { return bias[at / kLanes]; };
      return finishes_ ? store(from_bias, clamped) : store(from_bias, as_is);
    }
    const auto from_rows = [&](int at) HWY_ATTR {
      const Floats value = Read(from_.data + at);
      if (at == (kVectors - 1) * kLanes) from_.data = Opaque(from_.data + from_.stride);
      return value;
    };
    if (!finishes_) return store(from_rows, as_is);
    store(from_rows, [&](Floats value, int at)
                         HWY_ATTR { return clamped(hn::Add(value, Read(bias_ + at)), at); });
  }

 private:
  Rows<float> to_;
  Rows<const float> from_;
  const float* bias_;
  const float* factors_;  // And then the bounds. They would not stay in registers.
  bool finishes_;
};

// Strips that every destination takes whole.
template <int kVectors, bool kPairs, int kDestinations>
HWY_NOINLINE HWY_FLATTEN void MultiplyStrips(const PreparedLayout& layout,
                                             const PanelProduct& product, int64_t strips) {
  const int64_t strip_floats = StripFloatsFor(layout.depth);
  const int64_t rounds = product.depth / kLanes;
  const int64_t last_steps = product.depth % kLanes;
  const float* const right = product.right;
  const float* const cross_terms = product.cross_terms;
  HWY_ALIGN float factors[2][2 * kPanelColumns];
  Cursor<kDestinations == 1> first(product.destinations[0], factors[0]);
  Cursor<false> second(product.destinations[kDestinations - 1], factors[1]);
  Fetcher fetcher(product.upcoming, strips, rounds);

  for (const float* strip = product.left; strips > 0; --strips, strip += strip_floats) {
    PreparedTile<kVectors, kPairs> tile(strip, right, cross_terms);
    first.Prefetch();
    if (kDestinations == 2) second.Prefetch();
    const int64_t fetching = fetcher.BeginTile();
    for (int64_t left = fetching; left > 0; --left) {
      fetcher.FetchLine();
      tile.Round();
    }
    for (int64_t left = rounds - fetching; left > 0; --left) tile.Round();
    if (HWY_UNLIKELY(last_steps > 0)) tile.Steps(last_steps);
    tile.ForEach([&](Floats& sum, int row, int)
                     HWY_ATTR { sum = hn::Mul(sum, Splat(strip[kRowScales + row])); });
    first.Take(tile);
    if (kDestinations == 2) second.Take(tile);
  }
}

template <int kVectors, bool kPairs>
HWY_INLINE void MultiplyStripsTo(const PreparedLayout& layout, const PanelProduct& product,
                                 int64_t strips) {
  (product.destinations.size() == 1 ? MultiplyStrips<kVectors, kPairs, 1>
                                    : MultiplyStrips<kVectors, kPairs, 2>)(layout, product, strips);
}

HWY_INLINE void MultiplyWhole(const PreparedLayout& layout, const PanelProduct& product,
                              int64_t strips) {
  const bool pairs = layout.pairs && product.depth == layout.depth;
  (product.columns > kLanes
       ? (pairs ? MultiplyStripsTo<2, true> : MultiplyStripsTo<2, false>)
       : (pairs ? MultiplyStripsTo<1, true> : MultiplyStripsTo<1, false>))(layout, product, strips);
}

HWY_INLINE void FinishRagged(const float* sums, const Destination& destination, Range rows,
                             int64_t columns) {
  for (int64_t row = rows.begin; row < rows.end; ++row, sums += kPanelColumns) {
    FillRow(destination.to[row], columns, [&](int64_t at) HWY_ATTR {
      Floats sum = hn::Mul(Read(sums + at), Splat(destination.sign));
      if (destination.magnitudes) sum = hn::Mul(sum, Read(destination.magnitudes + at));
      if (const int64_t added = destination.from_columns - at; added > 0)
        sum = hn::Add(sum, FirstLanes(Read(destination.from[row] + at), added, Splat(0)));
      if (destination.bias) sum = hn::Add(sum, Read(destination.bias + at));
      return Clamp(sum, Splat(destination.low), Splat(destination.high));
    });
  }
}

void MultiplyPanel(const PreparedLayout& layout, const PanelProduct& product) {
  int64_t rows = 0;
  int64_t whole = product.columns % kLanes == 0 ? product.destinations[0].rows / kStripRows : 0;
  for (const Destination& destination : product.destinations) {
    rows = std::max(rows, destination.rows);
    const int64_t added = destination.from_columns;
    whole =
        added > 0 && added < product.columns ? 0 : std::min(whole, destination.rows / kStripRows);
  }
  if (whole > 0) MultiplyWhole(layout, product, whole);

  // The rest passes through a buffer.
  constexpr int64_t kBuffered = 12 * kStripRows;
  HWY_ALIGN float sums[kBuffered * kPanelColumns];
  for (int64_t row = whole * kStripRows; row < rows; row += kBuffered) {
    const int64_t end = std::min(rows, row + kBuffered);
    const Destination buffer{.to = {sums, kPanelColumns}};
    PanelProduct part = product;
    part.left += row / kStripRows * StripFloatsFor(layout.depth);
    part.destinations = {&buffer, 1};
    if (row > 0) part.upcoming = {};
    MultiplyWhole(layout, part, CeilDiv(end - row, kStripRows));
    for (const Destination& destination : product.destinations)
      FinishRagged(sums, destination, {row, std::min(end, destination.rows)}, product.columns);
  }
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(MultiplyPanel);

void MultiplyPanel(const PreparedLayout& layout, const PanelProduct& product) {
  HWY_DYNAMIC_DISPATCH(MultiplyPanel)(layout, product);
}

}  // namespace nightbench::kernels
#endif
