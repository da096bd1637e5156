#include "kernels/attention/attention.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/attention/softmax.h"
#include "kernels/base/cpu.h"
#include "kernels/prepared/prepared.h"
#include "kernels/prepared/scale.h"
#include "kernels/rows/copy.h"
#include "kernels/rows/elementwise.h"

// Everything is transposed: keys and values are the left operands, and a panel's columns are
// queries. The scores then come out as the next product's right operand, and their softmax runs
// down the lanes. A panel holds its queries last first, which makes a relative bias contiguous.
namespace nightbench::kernels {
namespace {

int64_t BlockKeys(int64_t keys) {
  const int64_t even = CeilDiv(keys, CeilDiv(keys, kMaxPieceDepth));
  return std::min(keys, RoundUp(even, std::lcm(kStripRows, VectorLanes())));
}

// Where each working array lies in the scratch memory, in floats.
struct Workspace {
  explicit Workspace(const AttentionShape& shape)
      : width(2 * VectorLanes()),
        block_keys(BlockKeys(shape.keys)),
        value_rows(RoundUp(shape.value_depth, kStripRows)),
        panel_floats((shape.key_depth + value_rows + 2) * width) {
    const auto reserve = [&](int64_t size) {
      return std::exchange(floats, floats + RoundUp(size, 16));
    };
    keys = reserve(CeilDiv(block_keys, kStripRows) * PreparedLayout{shape.key_depth}.StripFloats());
    values = reserve(value_rows / kStripRows * PreparedLayout{block_keys}.StripFloats());
    copied = reserve((block_keys + 16) * (std::max(shape.key_depth, shape.value_depth) + 16));
    magnitudes = reserve(shape.key_depth);
    reciprocals = reserve(shape.key_depth);
    ones = reserve(block_keys);
    queries = reserve(RoundUp(shape.key_depth, 16) * width);
    query_magnitudes = reserve(width);
    cross_terms = reserve(width);
    scores = reserve(RoundUp(block_keys + kStripRows, 16) * width);
    panels = reserve(CeilDiv(shape.queries, width) * panel_floats);
  }

  int64_t width;
  int64_t block_keys;
  int64_t value_rows;
  int64_t panel_floats;  // What a panel keeps between blocks: its queries, results and softmax.
  int64_t keys;
  int64_t values;
  int64_t copied;
  int64_t magnitudes;
  int64_t reciprocals;
  int64_t ones;
  int64_t queries;
  int64_t query_magnitudes;
  int64_t cross_terms;
  int64_t scores;
  int64_t panels;
  int64_t floats = 0;
};

class Attender {
 public:
  Attender(const AttentionShape& shape, const AttentionHead& head, std::byte* scratch)
      : shape_(shape),
        head_(head),
        at_(shape),
        memory_(reinterpret_cast<float*>(scratch)),
        pairs_(HasSpareAdders()) {}

  void Run(Range queries) const {
    std::fill_n(memory_ + at_.ones, at_.block_keys, 1.0F);
    const int64_t keys_end = KeysSeen(queries);
    for (int64_t key = 0; key < keys_end; key += at_.block_keys) {
      const Range keys{key, std::min(keys_end, key + at_.block_keys)};
      PrepareKeys(keys);
      PrepareValues(keys);
      float* panel = memory_ + at_.panels;
      for (int64_t query = queries.begin; query < queries.end; query += at_.width) {
        const Range some{query, std::min(queries.end, query + at_.width)};
        if (key < KeysSeen(some)) Advance(some, keys, panel);
        panel += at_.panel_floats;
      }
    }
  }

 private:
  int64_t KeysSeen(Range queries) const {
    return std::min(shape_.keys, queries.end + shape_.reach.value_or(shape_.keys));
  }

  void Round(Rows<float> matrix, int64_t rows, int64_t columns) const {
    if (shape_.round_to_bf16) ApplyAffine({.round_to_bf16 = true}, matrix, matrix, rows, columns);
  }

  // A matrix with contiguous rows, and rounded if the operands are.
  Rows<const float> AsOperand(Strided<const float> matrix, int64_t rows, int64_t columns) const {
    if (matrix.column_stride == 1 && !shape_.round_to_bf16) return {matrix.data, matrix.row_stride};
    const Rows<float> copied{memory_ + at_.copied, RoundUp(columns, 16)};
    Copy<float>(matrix, copied, rows, columns);
    Round(copied, rows, columns);
    return copied;
  }

  // Channels of the keys may differ a thousandfold, so the queries take on their magnitudes.
  void PrepareKeys(Range keys) const {
    const int64_t depth = shape_.key_depth;
    const Rows<const float> rows =
        AsOperand(head_.keys.From(0, keys.begin).Transposed(), keys.size(), depth);
    float* magnitudes = memory_ + at_.magnitudes;
    float* reciprocals = memory_ + at_.reciprocals;
    MeasureColumns(rows, keys.size(), depth, magnitudes, reciprocals);
    for (float& magnitude : std::span(magnitudes, depth)) magnitude *= head_.scale;
    PrepareLeft({depth, pairs_}, {{rows, keys.size(), reciprocals}},
                CeilDiv(keys.size(), kStripRows), memory_ + at_.keys);
  }

  void PrepareValues(Range keys) const {
    const Rows<const float> rows =
        AsOperand(head_.values.From(keys.begin, 0).Transposed(), shape_.value_depth, keys.size());
    PrepareLeft({keys.size(), pairs_}, {{rows, shape_.value_depth, memory_ + at_.ones}},
                at_.value_rows / kStripRows, memory_ + at_.values);
  }

  // The rows of some queries, from some column on, as the columns of a panel.
  static Strided<const float> AsColumns(Rows<const float> rows, Range queries, int64_t first) {
    return {rows[queries.end - 1] + first, 1, -rows.stride};
  }

  // Takes a panel of queries through the part of a block of keys that they can see.
  void Advance(Range queries, Range keys, float* panel) const {
    const int64_t width = at_.width;
    const int64_t columns = RoundUp(queries.size(), width / 2);
    const Rows<float> results{panel + shape_.key_depth * width, width};
    float* softmax = results[at_.value_rows];
    const bool is_first = keys.begin == 0;
    if (is_first) {
      if (queries.size() < width) std::fill_n(panel, shape_.key_depth * width, 0.0F);
      Copy(AsColumns(head_.queries, queries, 0), {panel, width}, shape_.key_depth, queries.size());
      Round({panel, width}, shape_.key_depth, width);
      BeginSoftmax(softmax);
    }

    const int64_t count = std::min(keys.end, KeysSeen(queries)) - keys.begin;
    float* const scores = memory_ + at_.scores;
    // Whole tiles cost less than ragged ones; the surplus is never used.
    Destination to_scores{.to = {scores, width},
                          .rows = RoundUp(count, kStripRows),
                          .magnitudes = memory_ + at_.query_magnitudes};
    if (head_.bias.data) {
      const Strided<const float> bias = AsColumns(head_.bias, queries, keys.begin);
      const bool in_place = bias.column_stride == 1;
      if (!in_place) Copy(bias, to_scores.to, count, queries.size());
      to_scores.from = in_place ? Rows<const float>{bias.data, 1} : to_scores.to;
      to_scores.from_columns = columns;
    }
    const PreparedLayout key_layout{shape_.key_depth, pairs_};
    float* const scaled = memory_ + at_.queries;
    float* const cross_terms = memory_ + at_.cross_terms;
    ScalePanel(panel, shape_.key_depth, memory_ + at_.magnitudes, scaled,
               memory_ + at_.query_magnitudes);
    PrepareRight({reinterpret_cast<std::byte*>(scaled)}, shape_.key_depth, false, scaled,
                 cross_terms);
    const std::span next_panel =
        std::as_bytes(std::span(panel + at_.panel_floats, at_.panel_floats));
    MultiplyPanel(key_layout, {.left = memory_ + at_.keys,
                               .right = scaled,
                               .cross_terms = cross_terms,
                               .columns = columns,
                               .depth = shape_.key_depth,
                               .destinations = {&to_scores, 1}});

    AdvanceSoftmax(softmax, scores, cross_terms, count, shape_.round_to_bf16, results.data,
                   is_first ? 0 : at_.value_rows);
    const Destination to_results{results, at_.value_rows, results, is_first ? 0 : columns};
    MultiplyPanel({keys.size(), pairs_}, {.left = memory_ + at_.values,
                                          .right = scores,
                                          .cross_terms = cross_terms,
                                          .columns = columns,
                                          .depth = count,
                                          .destinations = {&to_results, 1},
                                          .upcoming = {&next_panel, 1}});

    if (keys.end < KeysSeen(queries)) return;
    EndSoftmax(softmax, shape_.zeroes_nan_rows, results.data, shape_.value_depth);
    Copy<float>({results.data, 1, width}, {head_.output[queries.end - 1], -head_.output.stride},
                queries.size(), shape_.value_depth);
  }

  const AttentionShape& shape_;
  const AttentionHead& head_;
  Workspace at_;
  float* memory_;
  bool pairs_;
};

}  // namespace

int64_t AttentionScratchBytes(const AttentionShape& shape) {
  return Workspace(shape).floats * int64_t{sizeof(float)} + kReadSlackBytes;
}

void Attend(const AttentionShape& shape, const AttentionHead& head, Range queries,
            std::byte* scratch) {
  Attender(shape, head, scratch).Run(queries);
}

}  // namespace nightbench::kernels
