#include "kernels/attention/attention.h"

#include <algorithm>
#include <span>

#include "kernels/attention/softmax.h"
#include "kernels/gemm/select.h"
#include "kernels/rows/copy.h"
#include "kernels/rows/reduce.h"

namespace nightbench::kernels {
namespace {

constexpr int64_t kBlockQueries = 56;

Gemm GemmFor(Precision precision, const ProductShape& shape) {
  return {{*SelectMicrokernel(precision, shape).microkernel, shape.depth, shape.columns},
          shape.rows};
}

int64_t FloatBytes(int64_t count) { return RoundUp(count * int64_t{sizeof(float)}, kLineBytes); }

}  // namespace

Attention::Attention(const AttentionShape& shape)
    : shape_(shape),
      // A few queries too many make a longer block, not a short one of their own.
      block_queries_(shape.queries <= kBlockQueries * 3 / 2 ? shape.queries : kBlockQueries),
      scoring_(GemmFor(shape.precision, {block_queries_, shape.keys, shape.key_depth})),
      mixing_(GemmFor(shape.precision, {block_queries_, shape.value_depth, shape.keys})),
      // An odd number of lines keeps a tile's rows in different cache sets.
      score_stride_(
          RoundUp(std::max(scoring_.layout().padded_columns(), mixing_.layout().padded_depth()),
                  32) +
          16),
      values_offset_(scoring_.layout().bytes()),
      scores_offset_(values_offset_ + mixing_.layout().bytes()),
      results_offset_(scores_offset_ + FloatBytes(block_queries_ * score_stride_)),
      sums_offset_(results_offset_ +
                   FloatBytes(block_queries_ * mixing_.layout().padded_columns())),
      gemm_offset_(sums_offset_ + FloatBytes(block_queries_)),
      gemm_bytes_(std::max(scoring_.scratch_bytes(), mixing_.scratch_bytes())) {}

int64_t Attention::KeysSeen(Range queries) const {
  return std::min(shape_.keys, queries.end + shape_.reach.value_or(shape_.keys));
}

void Attention::Attend(const AttentionHead& head, Range queries, std::byte* scratch,
                       const AttentionHead* next) const {
  PackMatrix(scoring_.layout(), head.keys, scratch);
  PackMatrix(mixing_.layout(), head.values, scratch + values_offset_);
  for (int64_t query = queries.begin; query < queries.end; query += block_queries_)
    AttendBlock(head, {query, std::min(queries.end, query + block_queries_)}, scratch, next);
}

// A head's rows lie far apart, between those of other heads, which defeats the CPU's own fetching.
void Attention::FetchShare(const AttentionHead& head, Range queries) const {
  const auto fetch = [](InputMatrix matrix, Range rows, int64_t columns) {
    const int64_t bytes = columns * BytesOf(matrix.data.element);
    for (int64_t row = rows.begin; matrix.column_stride == 1 && row < rows.end; ++row)
      Fetch(matrix.From(row, 0).data.address, bytes);
  };
  const Range keys{queries.begin * shape_.keys / shape_.queries,
                   queries.end * shape_.keys / shape_.queries};
  fetch(head.keys.Transposed(), keys, shape_.key_depth);
  fetch(head.values, keys, shape_.value_depth);
  fetch({head.queries.data, head.queries.stride, 1}, queries, shape_.key_depth);
  fetch({head.output.data, head.output.stride, 1}, queries, shape_.value_depth);
}

void Attention::AttendBlock(const AttentionHead& head, Range queries, std::byte* scratch,
                            const AttentionHead* next) const {
  const auto floats = [&](int64_t offset) { return reinterpret_cast<float*>(scratch + offset); };
  const int64_t rows = queries.size();
  const int64_t keys = KeysSeen(queries);
  const Rows<float> scores{floats(scores_offset_), score_stride_};
  scoring_.Multiply({.a = head.queries.From(queries.begin),
                     .b = scratch,
                     .c = scores,
                     .rows = rows,
                     .columns = {0, RoundUp(keys, microkernel().lanes)},
                     .b_is_cached = true},
                    scratch + gemm_offset_);

  // The exponentials overwrite the scores, in the form that the second product reads.
  const Microkernel& mixer = mixing_.layout().kernel();
  const int64_t element_bytes = BytesOf(mixer.operands);
  const OutputRows exps{{scratch + scores_offset_, mixer.operands},
                        score_stride_ * int64_t{sizeof(float)} / element_bytes};
  const std::span sums(floats(sums_offset_), rows);
  constexpr int64_t kRowsBetweenFetches = 8;
  for (int64_t row = 0; row < rows; row += kRowsBetweenFetches) {
    const int64_t count = std::min(kRowsBetweenFetches, rows - row);
    if (next) FetchShare(*next, {queries.begin + row, queries.begin + row + count});
    Exponentiate({scores.From(row), head.scale, head.bias.From(queries.begin + row), count, keys},
                 exps.From(row), &sums[row]);
  }
  if (mixer.operands != mixer.weights)
    ApplyAffine({.rounding = mixer.precision}, exps, exps, rows, keys);
  ZeroColumns(exps, rows, {keys, RoundUp(keys, mixer.depth_multiple)});

  const Rows<float> results{floats(results_offset_), mixing_.layout().padded_columns()};
  mixing_.MultiplyPrepared({.a = exps,
                            .b = scratch + values_offset_,
                            .c = results,
                            .rows = rows,
                            .columns = {0, RoundUp(shape_.value_depth, mixer.lanes)},
                            .live_depth = {0, keys},
                            .b_is_cached = true},
                           scratch + gemm_offset_);
  for (int64_t row = 0; row < rows; ++row) {
    if (shape_.zeroes_nan_rows && !(sums[row] > 0)) {
      std::fill_n(results[row], shape_.value_depth, 0.0F);
      sums[row] = 1;
    }
    sums[row] = 1 / sums[row];
  }
  ScaleRows(results, sums, head.output.From(queries.begin), shape_.value_depth);
}

}  // namespace nightbench::kernels
