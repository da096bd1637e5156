#include "kernels/attention/attention.h"

#include <cmath>
#include <utility>

#include "engine/graph/inference.h"
#include "engine/ops/lowering/product.h"
#include "engine/ops/ops.h"
#include "kernels/attention/softmax.h"
#include "kernels/base/cpu.h"

namespace nightbench::engine {
namespace {

enum Slot : size_t { kQueries, kKeys, kValues, kScoreBias };

// The pass that makes the node has checked that the operands have equal leading axes.
Type InferAttention(Inference& inference) {
  Dims shape = inference.Floats(kQueries);
  const Dims& keys = inference.Floats(kKeys);
  const Dims& values = inference.Floats(kValues);
  inference.Same(shape.back(), keys.end()[-2]);
  inference.Same(keys.back(), values.end()[-2]);
  if (inference.node().has(kScoreBias)) {
    shape.back() = keys.back();
    inference.Broadcast(shape, inference.Floats(kScoreBias));
  }
  shape.back() = values.back();
  return {DType::kFloat32, shape};
}

double CountFlops(const Inference& inference, const Type& output) {
  const Dims& keys = inference.Floats(kKeys);
  return 2.0 * (Product(output.shape) / output.shape.back() * keys.back()).value() *
         (keys.end()[-2] + output.shape.back()).value();
}

// How far past its own position any query can see, if a constant bias masks all that lies beyond.
std::optional<int64_t> ReachOf(const float* bias, const Layout& layout) {
  const int64_t stacked = layout.rank() - 2;
  const int64_t keys = layout.shape.back();
  // Each row of a relative bias is the one before it, shifted.
  const int64_t queries = layout.strides[stacked] == -1 ? 1 : layout.shape[stacked];
  const int64_t matrices = layout.elements() / (layout.shape[stacked] * keys);
  int64_t reach = 0;
  for (int64_t matrix = 0; matrix < matrices; ++matrix) {
    for (int64_t query = 0; query < queries; ++query) {
      const float* row = bias + layout.OffsetOf(matrix, stacked) + query * layout.strides[stacked];
      int64_t last = keys - 1;
      while (last >= 0 && row[last] <= kernels::kMaskingBias) --last;
      if (last < 0) return std::nullopt;
      reach = std::max(reach, last - query);
    }
  }
  return reach < keys - 1 ? std::optional(reach) : std::nullopt;
}

// The first query of a part's share of one head. Under a causal mask later queries cost more.
int64_t CutQueries(const kernels::AttentionShape& shape, int64_t share, int64_t shares) {
  const double work = std::clamp(static_cast<double>(share) / shares, 0.0, 1.0);
  const auto cut = static_cast<int64_t>(shape.queries * (shape.reach ? std::sqrt(work) : work));
  return std::min(shape.queries, kernels::RoundUp(cut, kernels::VectorLanes()));
}

View WithContiguousRows(Planner& planner, const View& view) {
  return view.layout.strides.back() == 1 ? view : planner.Dense(view);
}

View BiasOf(Planner& planner, int64_t keys) {
  const View bias = planner.Input(kScoreBias);
  if (!bias) return {};
  Shape row = bias.shape().empty() ? Shape{1} : bias.shape();
  row.back() = keys;
  const View rows = WithContiguousRows(planner, bias.With(bias.layout.BroadcastTo(row)));
  Shape scores = planner.shape();
  scores.back() = keys;
  return rows.With(rows.layout.BroadcastTo(scores));
}

View PlanAttention(Planner& planner) {
  const View queries = WithContiguousRows(planner, planner.Input(kQueries));
  const View keys = planner.Input(kKeys);
  const View values = planner.Input(kValues);
  const View bias = BiasOf(planner, keys.shape().back());
  const float* constant_bias = bias ? planner.ConstantData(bias) : nullptr;
  const int64_t stacked = queries.layout.rank() - 2;
  const kernels::AttentionShape shape{
      .queries = queries.shape()[stacked],
      .keys = keys.shape().back(),
      .key_depth = queries.shape().back(),
      .value_depth = values.shape().back(),
      .precision = planner.options().precision,
      .reach = constant_bias ? ReachOf(constant_bias, bias.layout) : std::nullopt,
      .zeroes_nan_rows = planner.node().Get<int64_t>(kZeroesNanRows) != 0};

  // Heads lie side by side within a position, so that merging them afterwards moves nothing.
  Order order = RowMajor(stacked + 2);
  if (stacked >= 2) std::swap(order[stacked - 1], order[stacked]);
  View output = planner.Allocate(planner.dtype(), Layout::Dense(planner.shape(), order));
  const int64_t heads = output.layout.elements() / (shape.queries * shape.value_depth);
  const float scale = planner.node().Get<float>("scale", 1);
  const kernels::Attention attention(shape);
  // Short heads do little with each byte, and wait for tensors that have left the cache.
  const bool fetches =
      shape.queries <= 256 &&
      output.layout.elements() * ElementBytes(output.dtype) > kernels::CacheBytes() / 4;

  const auto run = [=](const Frame& frame, Part part) {
    // Each head is cut into part.count shares, and each part takes `heads` shares in a row.
    const Range shares{part.index * heads, (part.index + 1) * heads};
    const auto head_at = [&](int64_t head) -> kernels::AttentionHead {
      const auto rows = [&](const View& view) -> kernels::OutputRows {
        if (!view) return {};
        return {frame.AnyData(view) + view.layout.OffsetOf(head, stacked),
                view.layout.strides[stacked]};
      };
      const auto strided = [&](const View& view) -> kernels::InputMatrix {
        return {rows(view).data, view.layout.strides[stacked], view.layout.strides.back()};
      };
      return {rows(queries), strided(keys),        strided(values),
              scale,         AsFloats(rows(bias)), rows(output)};
    };
    kernels::AttentionHead next = head_at(shares.begin / part.count);
    for (int64_t head = shares.begin / part.count; head * part.count < shares.end; ++head) {
      const kernels::AttentionHead current = std::exchange(next, head_at((head + 1) % heads));
      const Range own{CutQueries(shape, shares.begin - head * part.count, part.count),
                      CutQueries(shape, shares.end - head * part.count, part.count)};
      if (!own.empty()) attention.Attend(current, own, frame.scratch, fetches ? &next : nullptr);
    }
  };
  planner.Emit(
      {ImplementationOf(attention.microkernel(), shape.reach ? "causal_attention+" : "attention+"),
       {queries, keys, values, bias},
       output,
       run,
       attention.scratch_bytes()});
  return output;
}

Bf16Input Bf16InputOf(const Node&, size_t slot) {
  return slot == kScoreBias ? Bf16Input::kNever : Bf16Input::kHarmless;
}

}  // namespace

const Op kAttention{.name = "Attention",
                    .infer = InferAttention,
                    .plan = PlanAttention,
                    .flops = CountFlops,
                    .bf16 = {Bf16InputOf, true}};

}  // namespace nightbench::engine
