#pragma once

#include <cstddef>
#include <optional>

#include "kernels/gemm/gemm.h"

namespace nightbench::kernels {

struct AttentionShape {
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t key_depth = 0;
  int64_t value_depth = 0;
  Precision precision = Precision::kFp32;  // Of both products.
  // Query q gives no weight to keys past q + reach, so they are skipped. Never negative.
  std::optional<int64_t> reach{};
  // A query whose softmax is undefined, as when every key is masked, gets zeros and not NaN.
  bool zeroes_nan_rows = false;
};

struct AttentionHead {
  InputRows queries;
  InputMatrix keys;    // key_depth by keys.
  InputMatrix values;  // keys by value_depth.
  float scale = 1;
  Rows<const float> bias{};  // Optional.
  OutputRows output;
};

// output = softmax(scale * queries * keys + bias) * values. Scores exist only for one block of
// queries at a time. The products are never paired, which would let a masked key or value into the
// sums that it is masked from.
class Attention {
 public:
  explicit Attention(const AttentionShape& shape);

  const Microkernel& microkernel() const { return scoring_.layout().kernel(); }
  int64_t scratch_bytes() const { return gemm_offset_ + gemm_bytes_; }

  // The `next` head, if there is one, is fetched meanwhile.
  void Attend(const AttentionHead& head, Range queries, std::byte* scratch,
              const AttentionHead* next = nullptr) const;

 private:
  int64_t KeysSeen(Range queries) const;
  void AttendBlock(const AttentionHead& head, Range queries, std::byte* scratch,
                   const AttentionHead* next) const;
  void FetchShare(const AttentionHead& head, Range queries) const;

  AttentionShape shape_;
  int64_t block_queries_;
  Gemm scoring_;
  Gemm mixing_;
  int64_t score_stride_;
  // Where each working array lies in the scratch memory, after the packed keys.
  int64_t values_offset_;
  int64_t scores_offset_;
  int64_t results_offset_;
  int64_t sums_offset_;
  int64_t gemm_offset_;
  int64_t gemm_bytes_;
};

}  // namespace nightbench::kernels
