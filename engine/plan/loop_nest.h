#pragma once

#include "engine/plan/plan.h"

namespace nightbench::engine {

// Walks several views of one shape together, as few and as large matrices as their strides allow,
// in the memory order of the first. That one is the output: its rows come out contiguous.
class LoopNest {
 public:
  explicit LoopNest(std::vector<View> views);

  // A matrix of elements that all the views share.
  class Tile {
   public:
    int64_t rows;
    int64_t columns;

    template <class T = const float>
    kernels::Strided<T> Operand(size_t index) const {
      const View& view = nest_->views_[index];
      const Layout& layout = view.layout;
      const int64_t outer = layout.rank() - 2;
      return kernels::Strided<T>{frame_->Data<T>(view) + layout.OffsetOf(matrix_, outer),
                                 layout.strides[outer], layout.strides[outer + 1]}
          .From(row_, column_);
    }

    // For the output, and for operands of which HasContiguousRows holds.
    template <class T = float>
    kernels::Rows<T> Rows(size_t index) const {
      const kernels::Strided<T> operand = Operand<T>(index);
      return {operand.data, operand.row_stride};
    }

    // The same for floats that may be stored as bf16.
    kernels::OutputRows AnyRows(size_t index) const {
      if (nest_->views_[index].dtype == DType::kBf16) return Rows<kernels::Bf16>(index);
      return Rows(index);
    }

   private:
    friend LoopNest;
    const LoopNest* nest_;
    const Frame* frame_;
    int64_t matrix_;
    int64_t row_;
    int64_t column_;
  };

  bool HasContiguousRows(size_t index) const;
  void Run(const Frame& frame, Part part, const std::function<void(const Tile&)>& visit) const;

 private:
  std::vector<View> views_;
};

}  // namespace nightbench::engine
