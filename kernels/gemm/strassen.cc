#include "kernels/gemm/strassen.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "kernels/base/cpu.h"
#include "kernels/gemm/strassen_steps.h"
#include "kernels/rows/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/strassen.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/gemm/microkernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

constexpr int64_t kLineFloats = 16;

// Calls visit(std::integral_constant) for a count of 1, 2 or 4 terms.
template <class Visit>
HWY_INLINE void WithTermCount(size_t count, const Visit& visit) {
  if (count == 1) return visit(std::integral_constant<int, 1>());
  if (count == 2) return visit(std::integral_constant<int, 2>());
  visit(std::integral_constant<int, kMaxTerms>());
}

// Writes the signed sum of some runs of panel rows, as float32.
template <int kTerms, bool kBf16>
HWY_INLINE void SumPanelRows(const std::array<const float*, kMaxTerms> from,
                             std::span<const Term> terms, int64_t rows, float* HWY_RESTRICT to) {
  Floats signs[kTerms];
  for (int i = 0; i < kTerms; ++i) signs[i] = Splat(terms[i].sign);
  for (int64_t row = 0; row < rows; ++row, to += kPanelColumns) {
    Floats sums[2] = {Splat(0), Splat(0)};
#pragma GCC unroll 4
    for (int i = 0; i < kTerms; ++i) {
      Floats halves[2];
      ReadPanelRow<kBf16>(from[i] + row * kPanelRowSize<kBf16>, halves);
      sums[0] = hn::MulAdd(halves[0], signs[i], sums[0]);
      sums[1] = hn::MulAdd(halves[1], signs[i], sums[1]);
    }
    Write(sums[0], to);
    Write(sums[1], to + kLanes);
  }
}

// Sums blocks of b into panels that are `block.depth` deep.
HWY_NOINLINE HWY_FLATTEN void SumWeights(const PackedLayout& layout, const std::byte* b,
                                         std::span<const Term> terms, const StrassenBlock& block,
                                         float* to) {
  for (int64_t column = 0; column < block.columns; column += kPanelColumns) {
    for (int64_t k = 0; k < block.depth;) {
      // A run ends where any of the terms crosses into another block of the packed layout.
      int64_t run = block.depth - k;
      std::array<const float*, kMaxTerms> from{};
      for (size_t i = 0; i < terms.size(); ++i) {
        const int64_t row = block.first_depth + terms[i].row * block.depth + k;
        const int64_t within = row % layout.block_depth();
        run = std::min(run, layout.block_depth() - within);
        from[i] = reinterpret_cast<const float*>(
            b +
            layout.PanelOffset(row - within,
                               block.first_column + terms[i].column * block.columns + column) +
            within * kPanelColumns * layout.element_bytes());
      }
      WithTermCount(terms.size(), [&](auto count) HWY_ATTR {
        layout.bf16() ? SumPanelRows<count, true>(from, terms, run, to)
                      : SumPanelRows<count, false>(from, terms, run, to);
      });
      to += run * kPanelColumns;
      k += run;
    }
  }
}

// One of Strassen's products, over all the rows of a block.
class StepRunner {
 public:
  HWY_INLINE StepRunner(const Product& product, const StrassenStep& step,
                        const StrassenBlock& block, float* scratch)
      : product_(product), step_(step), block_(block), scratch_(scratch) {
    for (size_t i = 0; i < step.a.size(); ++i) {
      sources_[i] = step.a[i].row * block.rows * product.a.stride + block.first_depth +
                    step.a[i].column * block.depth;
    }
    for (size_t i = 0; i < step.c.size(); ++i) destinations_[i] = DestinationOf(step.c[i]);
    ListPrefetches();
  }

  HWY_INLINE void Run() {
    for (int64_t row = 0, rows = 0; row < block_.rows; row += rows) {
      rows = NextTileRows(block_.rows - row);
      SumSources(row, rows);
      rows == 6 ? MultiplyStrip<6>(row) : rows == 5 ? MultiplyStrip<5>(row) : MultiplyStrip<4>(row);
      for (const Destination& to : std::span(destinations_, step_.c.size())) {
        if (to.calls_function)
          Activate(product_.activation, to.c.From(row), to.c.From(row), rows, block_.columns);
      }
    }
  }

 private:
  struct Destination {
    Rows<float> c;
    Rows<const float> addend;  // Optional.
    const float* bias;         // Optional.
    float sign;
    bool clamps;
    bool calls_function;
  };

  HWY_INLINE Destination DestinationOf(const Term& term) const {
    const int64_t row = term.row * block_.rows;
    const int64_t column = block_.first_column + term.column * block_.columns;
    const Rows<float> c = product_.c.From(row, column - product_.columns.begin);
    const bool first = term.is_first && block_.first_depth == 0;
    const bool last = term.is_last && block_.ends_depth;
    const bool calls_function = product_.activation.function != Activation::Function::kNone;
    return {c,
            first ? product_.addend.From(row, column) : c,
            first && product_.bias ? product_.bias + column : nullptr,
            term.sign,
            last && !calls_function && product_.activation.clamps(),
            last && calls_function};
  }

  // A tile fetches the lines of c that it will add to, and its share of the next strip's sources.
  HWY_INLINE void ListPrefetches() {
    source_share_ = RoundUp(CeilDiv(block_.depth * kPanelColumns, block_.columns), kLineFloats);
    int64_t c_lines = 0;
    int64_t a_lines = 0;
    for (int64_t row = 0; row < kTileRows; ++row) {
      for (const Destination& to : std::span(destinations_, step_.c.size())) {
        for (int64_t at = 0; at < kPanelColumns; at += kLineFloats)
          c_prefetches_[c_lines++] = to.c[row] + at - product_.c.data;
      }
      for (const int64_t source : std::span(sources_, step_.a.size())) {
        for (int64_t at = 0; at < source_share_ && a_lines < kRounds; at += kLineFloats) {
          a_prefetches_[a_lines++] = source + row * product_.a.stride + at;
        }
      }
    }
    std::fill(c_prefetches_ + c_lines, c_prefetches_ + kRounds, c_prefetches_[0]);
    std::fill(a_prefetches_ + a_lines, a_prefetches_ + kRounds, a_prefetches_[0]);
  }

  HWY_NOINLINE HWY_FLATTEN void SumSources(int64_t first_row, int64_t rows) const {
    WithTermCount(step_.a.size(), [&](auto count) HWY_ATTR {
      constexpr int kTerms = decltype(count)::value;
      Floats signs[kTerms];
      for (int i = 0; i < kTerms; ++i) signs[i] = Splat(step_.a[i].sign);
      const int64_t depth = block_.depth;
      for (int64_t row = 0; row < rows; ++row) {
        const float* from[kTerms];
        for (int i = 0; i < kTerms; ++i) from[i] = product_.a[first_row + row] + sources_[i];
        float* to = scratch_ + row * kSummedStride;
#pragma GCC unroll 2
        for (int64_t k = 0; k < depth; k += kLanes) {
          Floats sum = hn::Mul(Read(from[0] + k), signs[0]);
#pragma GCC unroll 4
          for (int i = 1; i < kTerms; ++i) sum = hn::MulAdd(Read(from[i] + k), signs[i], sum);
          Write(sum, to + k);
        }
      }
    });
  }

  template <int kRows>
  HWY_NOINLINE HWY_FLATTEN void MultiplyStrip(int64_t row) const {
    const float* panel = scratch_ + kTileRows * kSummedStride;
    for (int64_t column = 0, fetched = 0; column < block_.columns; column += kPanelColumns) {
      const float* c = product_.c[row] + column;
      const float* next_a = product_.a[row + kRows] + fetched;
      Tile<kRows, 2> tile;
      tile.ForEach([](Floats& sum, int, int) HWY_ATTR { sum = Splat(0); });
      tile.template Accumulate<false>({scratch_, kSummedStride}, panel, block_.depth,
                                      [&](int64_t round) {
                                        hwy::Prefetch(c + c_prefetches_[round]);
                                        hwy::Prefetch(next_a + a_prefetches_[round]);
                                      });
      for (const Destination& to : std::span(destinations_, step_.c.size()))
        Scatter(tile, to, row, column);
      panel += block_.depth * kPanelColumns;
      if (fetched + source_share_ < block_.depth) fetched += source_share_;
    }
  }

  template <int kRows>
  HWY_INLINE void Scatter(Tile<kRows, 2>& tile, const Destination& to, int64_t first_row,
                          int64_t column) const {
    const Rows<float> c{to.c[first_row] + column, product_.c.stride};
    const Floats sign = Splat(to.sign);
    if (HWY_LIKELY(to.addend.data == to.c.data && !to.clamps)) {
      tile.ForEach([&](Floats sum, int row, int at)
                       HWY_ATTR { Write(hn::MulAdd(sum, sign, Read(c[row] + at)), c[row] + at); });
      return;
    }
    const Rows<const float> addend = to.addend.From(first_row, column);
    const float* bias = to.bias ? to.bias + column : nullptr;
    const bool clamps = to.clamps;
    const Activation& activation = product_.activation;
    tile.ForEach([&](Floats sum, int row, int at) HWY_ATTR {
      sum = hn::MulAdd(sum, sign, addend.data ? Read(addend[row] + at) : Splat(0));
      if (bias) sum = hn::Add(sum, Read(bias + at));
      Write(clamps ? Clamp(sum, Splat(activation.low), Splat(activation.high)) : sum, c[row] + at);
    });
  }

  static constexpr int64_t kRounds = kMaxStrassenDepth / kUnroll;

  const Product product_;
  const StrassenStep& step_;
  const StrassenBlock block_;
  // A tile's rows of the summed a, and then the summed b.
  float* scratch_;
  int64_t sources_[kMaxTerms];  // As offsets into a.
  Destination destinations_[kMaxTerms];
  int64_t source_share_;
  int64_t c_prefetches_[kRounds];
  int64_t a_prefetches_[kRounds];
};

void RunStep(const PackedLayout& layout, const Product& product, const StrassenStep& step,
             const StrassenBlock& block, float* scratch) {
  SumWeights(layout, product.b, step.b, block, scratch + kTileRows * kSummedStride);
  StepRunner(product, step, block, scratch).Run();
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(RunStep);

int StrassenLevels(int64_t rows, int64_t columns, int64_t depth) {
  // The least block at which the sums cost less than the products that they save.
  constexpr int64_t kLeastRows = 192;
  constexpr int64_t kLeastSide = 128;
  for (const int levels : {2, 1}) {
    if (rows >> levels >= kLeastRows && std::min(columns, depth) >> levels >= kLeastSide &&
        depth % (1 << levels) == 0) {
      return levels;
    }
  }
  return 0;
}

int64_t StrassenScratchBytes() {
  return CacheBytes() / 2 +
         (kTileRows + 2 * VectorLanes()) * kSummedStride * int64_t{sizeof(float)};
}

void Strassen(const PackedLayout& layout, const Product& product, int levels, std::byte* scratch) {
  const int64_t parts = 1 << levels;
  const int64_t panel = layout.panel_columns();
  const int64_t depth = product.depth / parts;
  const int64_t deepest = CeilDiv(depth, CeilDiv(depth, kMaxStrassenDepth));
  // The summed block of b stays in half of the second-level cache.
  const int64_t fitting = CeilDiv(CacheBytes() / 2, deepest * panel * int64_t{sizeof(float)});
  StrassenBlock block{.rows = product.rows / parts, .first_column = product.columns.begin};
  for (int64_t left = product.columns.size() / (parts * panel); left > 0;
       left -= block.columns / panel) {
    block.columns = CeilDiv(left, CeilDiv(left, fitting)) * panel;
    for (int64_t done = 0; done < depth; done += deepest) {
      block.depth = std::min(deepest, depth - done);
      block.first_depth = parts * done;
      block.ends_depth = done + block.depth == depth;
      for (const StrassenStep& step : StrassenSteps(levels)) {
        HWY_DYNAMIC_DISPATCH(RunStep)(layout, product, step, block,
                                      reinterpret_cast<float*>(scratch));
      }
    }
    block.first_column += parts * block.columns;
  }

  // The rows and columns that do not divide evenly.
  const int64_t rows = block.rows * parts;
  Gemm(layout, product.Part({0, rows}, {block.first_column, product.columns.end}));
  Gemm(layout, product.Part({rows, product.rows}, product.columns));
}

}  // namespace nightbench::kernels
#endif
