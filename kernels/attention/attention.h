#pragma once

#include <cstddef>
#include <optional>

#include "kernels/base/types.h"

namespace nightbench::kernels {

struct AttentionShape {
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t key_depth = 0;
  int64_t value_depth = 0;
  bool round_to_bf16 = false;  // The operands of both products.
  // Query q gives no weight to keys past q + reach, so they are skipped. Never negative.
  std::optional<int64_t> reach;
  // A query whose softmax is undefined, as when every key is masked, gets zeros and not NaN.
  bool zeroes_nan_rows = false;
};

struct AttentionHead {
  Rows<const float> queries;
  Strided<const float> keys;    // key_depth by keys.
  Strided<const float> values;  // keys by value_depth.
  float scale = 1;
  Rows<const float> bias;  // Optional.
  Rows<float> output;
};

int64_t AttentionScratchBytes(const AttentionShape& shape);

// output = softmax(scale * queries * keys + bias) * values, for the given queries. Scores exist
// only for one panel of queries and one block of keys at a time.
void Attend(const AttentionShape& shape, const AttentionHead& head, Range queries,
            std::byte* scratch);

}  // namespace nightbench::kernels
