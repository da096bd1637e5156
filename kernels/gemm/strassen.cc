#include "kernels/gemm/strassen.h"

#include <algorithm>
#include <span>

#include "kernels/base/cpu.h"
#include "kernels/gemm/strassen_steps.h"
#include "kernels/rows/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/strassen.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/gemm/chores-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

HWY_INLINE Chore::Form FormOf(std::span<const Term> terms) {
  const bool subtracts = terms.back().sign < 0;
  if (terms.size() == 2) return subtracts ? Chore::Form::kDifference : Chore::Form::kTwo;
  if (terms.size() == 4) return subtracts ? Chore::Form::kTwoDifferences : Chore::Form::kFour;
  return Chore::Form::kOne;
}

// Hands out the summing of a step's blocks of b, into panels that are `block.depth` deep.
class WeightSums {
 public:
  HWY_INLINE WeightSums(const PackedLayout& layout, const std::byte* b, const StrassenBlock& block)
      : layout_(layout), b_(b), block_(block) {}

  HWY_INLINE void Begin(std::span<const Term> terms, float* to, Chore& chore) {
    terms_ = terms;
    k_ = column_ = 0;
    const int64_t stride = layout_.bf16() ? kLanes : kPanelColumns;
    chore = {.form = FormOf(terms),
             .reads_bf16 = layout_.bf16(),
             .first_stride = stride,
             .stride = stride,
             .to = {to, kPanelColumns},
             .pieces_for_a_tile =
                 static_cast<int>(CeilDiv(block_.depth * kTileRows / kPieceRows, block_.rows))};
    Refill(chore);
  }

  // Gives a chore that is done its next run of rows. Returns whether it has work. A run ends where
  // any of the terms crosses into another block of the packed layout.
  HWY_INLINE bool Refill(Chore& chore) {
    if (chore.at < chore.end) return true;
    if (column_ == block_.columns) return false;
    int64_t run = block_.depth - k_;
    for (size_t i = 0; i < terms_.size(); ++i) {
      const int64_t row = block_.first_depth + terms_[i].row * block_.depth + k_;
      const int64_t column = block_.first_column + terms_[i].column * block_.columns + column_;
      run = std::min(run, layout_.BlockEnd(row) - row);
      chore.from[i] = reinterpret_cast<const float*>(b_ + layout_.Offset(row, column));
    }
    chore.rows = std::min(run, kPieceRows);
    run -= run % chore.rows;
    chore.to.data += chore.end;
    chore.at = 0;
    chore.end = run * kPanelColumns;
    chore.last_ahead = chore.advance = chore.rows * kPanelColumns;
    k_ = (k_ + run) % block_.depth;
    if (k_ == 0) column_ += kPanelColumns;
    return true;
  }

 private:
  static constexpr int64_t kPieceRows = 4;  // It divides most depths.

  const PackedLayout& layout_;
  const std::byte* b_;
  const StrassenBlock& block_;
  std::span<const Term> terms_;
  int64_t k_ = 0;
  int64_t column_ = 0;
};

// All of Strassen's products for one block, a strip of rows at a time. While a strip is multiplied,
// the one before is added to c, and the next strip's a and the next product's b are summed.
template <bool kBf16>
class BlockRunner {
 public:
  HWY_INLINE BlockRunner(const PackedLayout& layout, const Product& product,
                         const StrassenBlock& block, const StrassenScratch& scratch)
      : product_(product),
        block_(block),
        scratch_(scratch),
        weight_sums_(layout, product.b, block) {}

  HWY_INLINE void Run(std::span<const StrassenStep> steps) {
    weight_sums_.Begin(steps[0].b, scratch_.weights[0], chores_[kWeights]);
    SetSums({&steps[0], 0});
    Finish<kBf16>(chores_[kSums]);
    for (size_t i = 0; i < steps.size(); ++i) {
      const StrassenStep* next = i + 1 < steps.size() ? &steps[i + 1] : nullptr;
      while (weight_sums_.Refill(chores_[kWeights])) Finish<kBf16>(chores_[kWeights]);
      if (next) weight_sums_.Begin(next->b, scratch_.weights[(i + 1) % 2], chores_[kWeights]);
      for (int64_t row = 0; row < block_.rows; row += kTileRows) {
        const bool ends_step = row + kTileRows == block_.rows;
        turn_ = 1 - turn_;
        SetSums(ends_step ? Strip{next, 0} : Strip{&steps[i], row + kTileRows});
        SetScatters();
        weight_sums_.Refill(chores_[kWeights]);
        MultiplyDoingChores<kBf16>(scratch_.sums[1 - turn_], scratch_.weights[i % 2],
                                   scratch_.products[turn_], block_.depth, block_.columns,
                                   {chores_, count_});
        FinishStrip();
        last_ = {&steps[i], row};
      }
    }
    turn_ = 1 - turn_;
    SetScatters();
    FinishStrip();
  }

 private:
  enum Slot : size_t { kWeights, kSums, kScatters };

  struct Strip {
    const StrassenStep* step = nullptr;
    int64_t row = 0;
  };

  HWY_INLINE void SetSums(Strip strip) {
    if (strip.step == nullptr) return;
    Chore& chore = chores_[kSums];
    chore.at = 0;
    chore.to = {scratch_.sums[turn_], kSummedStride};
    const std::span<const Term> terms = strip.step->a;
    if (strip.row > 0) {
      for (size_t i = 0; i < terms.size(); ++i) chore.from[i] += kTileRows * chore.stride;
      return;
    }
    for (size_t i = 0; i < terms.size(); ++i) {
      chore.from[i] = product_.a[terms[i].row * block_.rows] + block_.first_depth +
                      terms[i].column * block_.depth;
    }
    chore.first_stride = chore.stride = product_.a.stride;
    Size(chore, FormOf(terms), block_.depth, product_.a.stride);
  }

  HWY_INLINE void SetScatters() {
    if (last_.step == nullptr) return;
    count_ = kScatters;
    for (const Term& term : last_.step->c) {
      Chore& chore = chores_[count_++];
      chore.at = 0;
      chore.from[1] = scratch_.products[1 - turn_];
      if (last_.row > 0) {
        chore.from[0] += kTileRows * chore.first_stride;
        chore.to = chore.to.From(kTileRows);
        continue;
      }
      chore.to = PlaceOf(term);
      Rows<const float> start = chore.to;
      if (term.is_first && block_.first_depth == 0) {
        start = product_.addend.data ? product_.addend.From(term.row * block_.rows, ColumnOf(term))
                : product_.bias      ? Rows<const float>{product_.bias + ColumnOf(term), 0}
                                     : Rows<const float>{scratch_.zeros, 0};
      }
      chore.from[0] = start.data;
      chore.first_stride = start.stride;
      chore.stride = kSummedStride;
      Size(chore, term.sign < 0 ? Chore::Form::kDifference : Chore::Form::kTwo, block_.columns,
           product_.c.stride);
    }
  }

  HWY_INLINE void Size(Chore& chore, Chore::Form form, int64_t columns, int64_t far_stride) const {
    chore.form = form;
    chore.rows = kTileRows;
    chore.advance = kPanelColumns;
    chore.end = columns;
    chore.last_ahead = kTileRows * far_stride - columns + kPanelColumns;
    chore.pieces_for_a_tile = static_cast<int>(CeilDiv(columns, block_.columns));
  }

  HWY_INLINE void FinishStrip() {
    for (size_t slot = kSums; slot < count_; ++slot) {
      if (chores_[slot].at < chores_[slot].end) Finish<kBf16>(chores_[slot]);
    }
    const bool lacks_bias = product_.bias && product_.addend.data;
    if (!last_.step || !block_.ends_depth || (!lacks_bias && product_.activation.is_identity()))
      return;
    for (const Term& term : last_.step->c) {
      if (!term.is_last) continue;
      const Rows<float> c = PlaceOf(term);
      if (lacks_bias)
        ApplyAffine({.shift = product_.bias + ColumnOf(term)}, c, c, kTileRows, block_.columns);
      Activate(product_.activation, c, c, kTileRows, block_.columns);
    }
  }

  HWY_INLINE int64_t ColumnOf(const Term& term) const {
    return block_.first_column + term.column * block_.columns;
  }

  // Where in c the strip before this one goes.
  HWY_INLINE Rows<float> PlaceOf(const Term& term) const {
    return product_.c.From(term.row * block_.rows + last_.row,
                           ColumnOf(term) - product_.columns.begin);
  }

  const Product& product_;
  const StrassenBlock& block_;
  const StrassenScratch& scratch_;
  WeightSums weight_sums_;
  Chore chores_[kScatters + kMaxTerms] = {};
  size_t count_ = kScatters;
  Strip last_;
  int turn_ = 0;  // Which buffers the next sums of a and this strip's product go to.
};

void RunBlock(const PackedLayout& layout, const Product& product, int levels,
              const StrassenBlock& block, const StrassenScratch& scratch) {
  if (layout.bf16()) {
    BlockRunner<true>(layout, product, block, scratch).Run(StrassenSteps(levels));
  } else {
    BlockRunner<false>(layout, product, block, scratch).Run(StrassenSteps(levels));
  }
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {
namespace {

constexpr int64_t kStripFloats = kTileRows * kSummedStride;
constexpr int64_t kDeepest = 256;

// Two summed blocks of b share half of the second-level cache.
int64_t SummedWeightsFloats() {
  return std::max(CacheBytes() / 4 / int64_t{sizeof(float)}, kDeepest * 2 * VectorLanes());
}

StrassenScratch LayOut(std::byte* memory) {
  auto* floats = reinterpret_cast<float*>(memory);
  std::fill_n(floats, kSummedStride, 0.0F);
  float* strips = floats + kSummedStride;
  return {
      .zeros = floats,
      .sums = {strips, strips + kStripFloats},
      .products = {strips + 2 * kStripFloats, strips + 3 * kStripFloats},
      .weights = {strips + 4 * kStripFloats, strips + 4 * kStripFloats + SummedWeightsFloats()}};
}

}  // namespace

HWY_EXPORT(RunBlock);

int StrassenLevels(int64_t rows, int64_t columns, int64_t depth) {
  // Each side of a block amortises one of the three sums, so one short side needs two long ones.
  const int64_t side = std::min(columns, depth);
  if (rows >= 768 && side >= 448 && depth % 4 == 0) return 2;
  const bool pays = (rows >= 192 && side >= 256) || (rows >= 384 && side >= 128);
  return pays && depth % 2 == 0 ? 1 : 0;
}

int64_t StrassenScratchBytes() {
  return (kSummedStride + 4 * kStripFloats + 2 * SummedWeightsFloats()) * int64_t{sizeof(float)};
}

void Strassen(const PackedLayout& layout, const Product& product, int levels, std::byte* memory) {
  const StrassenScratch scratch = LayOut(memory);
  const int64_t parts = 1 << levels;
  const int64_t panel = layout.panel_columns();
  const int64_t depth = product.depth / parts;
  const int64_t deepest = CeilDiv(depth, CeilDiv(depth, kDeepest));
  const int64_t fitting = std::min(kMaxStrassenSide, SummedWeightsFloats() / deepest) / panel;
  StrassenBlock block{.rows = product.rows / (parts * kTileRows) * kTileRows,
                      .first_column = product.columns.begin};
  for (int64_t left = product.columns.size() / (parts * panel); left > 0 && block.rows > 0;
       left -= block.columns / panel) {
    block.columns = CeilDiv(left, CeilDiv(left, fitting)) * panel;
    for (int64_t done = 0; done < depth; done += deepest) {
      block.depth = std::min(deepest, depth - done);
      block.first_depth = parts * done;
      block.ends_depth = done + block.depth == depth;
      HWY_DYNAMIC_DISPATCH(RunBlock)(layout, product, levels, block, scratch);
    }
    // The rows that do not divide evenly follow at once, while their weights are still near.
    const Range done{block.first_column, block.first_column + parts * block.columns};
    Gemm(layout, product.Part({parts * block.rows, product.rows}, done));
    block.first_column = done.end;
  }
  Gemm(layout, product.Part({0, product.rows}, {block.first_column, product.columns.end}));
}

}  // namespace nightbench::kernels
#endif
