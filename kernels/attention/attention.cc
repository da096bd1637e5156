#include "kernels/attention/attention.h"

#include <algorithm>

#include "kernels/base/cpu.h"
#include "kernels/gemm/gemm.h"
#include "kernels/rows/elementwise.h"
#include "kernels/rows/reduce.h"

namespace nightbench::kernels {
namespace {

// Keys in a block: packed with their values, they take half of the second-level cache.
int64_t BlockKeys(const AttentionShape& shape) {
  const int64_t key_bytes = (shape.key_depth + shape.value_depth) * int64_t{sizeof(float)};
  const int64_t blocks = CeilDiv(shape.keys * key_bytes, CacheBytes() / 2);
  return RoundUp(CeilDiv(shape.keys, blocks), 2 * VectorLanes());
}

// Where each working array lies in the scratch memory.
struct Workspace {
  explicit Workspace(const AttentionShape& shape) : block_keys(BlockKeys(shape)) {
    const auto reserve = [&](int64_t size) {
      const int64_t offset = bytes;
      bytes += RoundUp(size, 64);
      return offset;
    };
    keys = reserve(PackedLayout(shape.key_depth, block_keys, false).bytes());
    values = reserve(PackedLayout(block_keys, shape.value_depth, false).bytes());
    scores = reserve(kTileRows * (block_keys + 16) * int64_t{sizeof(float)});
    queries = reserve(kTileRows * shape.key_depth * int64_t{sizeof(float)});
    softmaxes = reserve(shape.queries * int64_t{sizeof(RunningSoftmax)});
  }

  int64_t block_keys;
  int64_t keys;
  int64_t values;
  int64_t scores;
  int64_t queries;
  int64_t softmaxes;
  int64_t bytes = 0;
};

}  // namespace

int64_t AttentionScratchBytes(const AttentionShape& shape) { return Workspace(shape).bytes; }

void Attend(const AttentionShape& shape, const AttentionHead& head, Range queries,
            std::byte* scratch) {
  const Workspace at(shape);
  const Rows<float> scores{reinterpret_cast<float*>(scratch + at.scores), at.block_keys + 16};
  const Rows<float> tile{reinterpret_cast<float*>(scratch + at.queries), shape.key_depth};
  auto* softmaxes = reinterpret_cast<RunningSoftmax*>(scratch + at.softmaxes);
  std::fill(softmaxes + queries.begin, softmaxes + queries.end, RunningSoftmax{});
  const auto keys_seen = [&](int64_t queries_end) {
    return std::min(shape.keys, queries_end + shape.reach.value_or(shape.keys));
  };
  const Affine rounding{.round_to_bf16 = shape.round_to_bf16};

  const int64_t keys_end = keys_seen(queries.end);
  for (int64_t key = 0; key < keys_end; key += at.block_keys) {
    const int64_t block = std::min(at.block_keys, keys_end - key);
    const PackedLayout key_layout(shape.key_depth, block, shape.round_to_bf16);
    const PackedLayout value_layout(block, shape.value_depth, shape.round_to_bf16);
    PackMatrix(key_layout, head.keys.From(0, key), scratch + at.keys);
    PackMatrix(value_layout, head.values.From(key, 0), scratch + at.values);

    for (int64_t query = queries.begin; query < queries.end; query += kTileRows) {
      const int64_t rows = std::min(kTileRows, queries.end - query);
      const int64_t count = std::min(block, keys_seen(query + rows) - key);
      if (count <= 0) continue;
      const Rows<float> output = head.output.From(query);
      const std::span<RunningSoftmax> running(softmaxes + query, rows);
      const auto scale = [&](Rows<const float> in, Rows<float> out, int64_t width, auto factor_of) {
        float factors[kTileRows];
        std::ranges::transform(running, factors, factor_of);
        ScaleRows(in, {factors, running.size()}, out, width);
      };

      if (shape.round_to_bf16)
        ApplyAffine(rounding, head.queries.From(query), tile, rows, shape.key_depth);
      scale(shape.round_to_bf16 ? tile : head.queries.From(query), tile, shape.key_depth,
            [&](const RunningSoftmax&) { return head.scale; });
      // Whole vectors of scores cost no more than ragged ones; the surplus is never read.
      const int64_t columns = RoundUp(count, key_layout.panel_columns() / 2);
      Gemm(key_layout, {.a = tile,
                        .b = scratch + at.keys,
                        .c = scores,
                        .rows = rows,
                        .columns = {0, columns},
                        .depth = shape.key_depth,
                        .addend = head.bias.From(query, key),
                        .addend_columns = head.bias.data ? columns : 0});

      AdvanceSoftmaxes(running, scores, scores, count);
      if (key > 0) scale(output, output, shape.value_depth, &RunningSoftmax::factor);
      if (shape.round_to_bf16) ApplyAffine(rounding, scores, scores, rows, count);
      Gemm(value_layout, {.a = scores,
                          .b = scratch + at.values,
                          .c = output,
                          .rows = rows,
                          .columns = {0, shape.value_depth},
                          .depth = count,
                          .addend = output,
                          .addend_columns = key > 0 ? shape.value_depth : 0});

      if (key + count < keys_seen(query + rows)) continue;
      scale(output, output, shape.value_depth, [](const auto& row) { return 1 / row.sum; });
      for (int64_t row = 0; shape.zeroes_nan_rows && row < rows; ++row) {
        if (!(running[row].sum > 0)) std::fill_n(output[row], shape.value_depth, 0.0F);
      }
    }
  }
}

}  // namespace nightbench::kernels
