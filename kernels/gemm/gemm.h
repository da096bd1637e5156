#pragma once

#include <functional>

#include "kernels/gemm/epilogue.h"
#include "kernels/gemm/pack.h"
#include "kernels/rows/elementwise.h"

// The one matrix product behind matmul, convolution and attention.
namespace nightbench::kernels {

// c = epilogue(a * b), over some of b's columns.
struct Product {
  InputRows a;
  const std::byte* b = nullptr;
  OutputRows c;  // Its first column is b's column `columns.begin`.
  int64_t rows = 0;
  Range columns;        // Starts at a panel. May end in b's padding, where c has room.
  Epilogue epilogue{};  // Indexed as b's columns are.
  // If not empty, a is zero outside this part of the depth, so the rest may be skipped.
  Range live_depth{};
  bool b_is_cached = false;  // As when the call before used it.
  // What the next call will multiply, with the same layout and columns, if that is known.
  const std::byte* next_b = nullptr;
  Bytes upcoming{};  // What else the caller needs next. It is fetched meanwhile.

  PatchesInPlace patches{};  // Only for MultiplyPrepared. More than a block must be one line.

  // The same product, over some of its rows.
  Product Part(Range some_rows) const {
    Product part = *this;
    part.a = a.From(some_rows.begin);
    part.c = c.From(some_rows.begin);
    part.rows = some_rows.size();
    part.epilogue = epilogue.From(some_rows.begin, 0);
    return part;
  }
};

// The blocking of products with one layout. Rows go in blocks that stay in the second-level cache
// while every panel passes them.
class Gemm {
 public:
  // For products of at most this many rows.
  Gemm(const PackedLayout& layout, int64_t rows);

  const PackedLayout& layout() const { return layout_; }
  int64_t block_rows() const { return block_rows_; }
  int64_t scratch_bytes() const { return left_offset_ + block_rows_ * StrideBytes(Left(nullptr)); }

  // Writes some rows of the left operand. Each has a spare vector at its end.
  using WriteLeft = std::function<void(Range rows, OutputRows to)>;

  // `affine` is applied to a as it is read.
  void Multiply(const Product& product, std::byte* scratch, const Affine& affine = {}) const;
  // For a left operand that is made a block at a time, in place of `a`.
  void Multiply(const Product& product, std::byte* scratch, const WriteLeft& write_left) const;

  // The two halves of Multiply, for a left operand that is used more than once.

  // Rows in the microkernel's own form, at this address.
  OutputRows Left(std::byte* memory) const {
    return {{memory, layout_.kernel().operands}, left_stride_};
  }
  // Whether it can read these rows where they lie.
  bool TakesInPlace(InputRows a) const;
  // `from` may be `to`.
  void PrepareLeft(const std::byte* b, InputRows from, const Affine& affine, OutputRows to,
                   int64_t rows) const;
  // For an `a` that is prepared, or taken in place.
  void MultiplyPrepared(const Product& product, std::byte* scratch) const;

 private:
  // prepare(rows, their part of a) gives a block's rows in the microkernel's form.
  template <class Prepare>
  void MultiplyInBlocks(const Product& product, std::byte* scratch, const Prepare& prepare) const;
  void MultiplyBlock(const Product& block, std::byte* scratch) const;
  void MultiplyPanel(const Product& block, Range columns, Bytes upcoming, std::byte* scratch) const;

  PackedLayout layout_;
  int64_t left_stride_;
  int64_t block_rows_;
  int64_t block_depth_;
  // Scratch memory holds a panel's sums, a widened panel, and a block of prepared rows.
  int64_t widened_offset_;
  int64_t left_offset_;
};

}  // namespace nightbench::kernels
