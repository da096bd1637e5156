#include "engine/program/slicing.h"

#include <span>

#include "engine/ops/ops.h"

namespace nightbench::engine {
namespace {

bool AnyMentions(std::span<const Dim> dims, const std::string& batch) {
  return std::ranges::any_of(dims, [&](const Dim& dim) { return dim.Mentions(batch); });
}

// The samples lie one after the other along the leading axis, and along no other.
bool IsBatchMajor(const Type& type, const std::string& batch) {
  if (type.rank() == 0 || AnyMentions(std::span(type.shape).subspan(1), batch)) return false;
  const Dim each = type.shape[0] / Dim::Symbol(batch);
  return each != 0 && !each.Mentions(batch);
}

// Operators that could keep a batch-major shape while they move data from one sample to another.
bool WorksAlongBatch(const Graph& graph, const Node& node) {
  const int64_t rank = graph[node.input(0)].type.rank();
  if (node.Is(kSlice)) {
    const bool moves = node.type.shape[0] != graph[node.input(0)].type.shape[0];
    if (moves || !node.has(4)) return moves;
    const Ints steps = ValuesOf(graph[node.input(4)].type.contents.value());
    return std::ranges::any_of(steps, [](int64_t step) { return step < 0; });
  }
  if (node.Is(kGatherND) || node.Is(kScatterND)) return true;
  if (node.Is(kFlatten)) return false;
  if (node.Is(kPad)) {
    // A shift crops one end and pads the other. Any other padding changes the shape.
    const auto may_crop = [](const Dim& pad) { return !pad.is_constant() || pad.value() < 0; };
    const Dims& pads = graph[node.input(1)].type.contents.value();
    return node.has(3) ? std::ranges::any_of(pads, may_crop) : pads.front() != 0;
  }
  if (rank == 0 ||
      (!node.attributes.contains("axis") && !node.Is(kGather) && !node.Is(kGatherElements))) {
    return rank == 1 && !node.op->pointwise && !node.Is(kReshape) && !node.Is(kUnsqueeze);
  }
  return node.Get<int64_t>("axis") % rank == 0;
}

}  // namespace

std::optional<std::string> BatchSymbol(const Graph& graph) {
  if (graph.inputs().empty()) return std::nullopt;
  const Dims& shape = graph[graph.inputs().front()].type.shape;
  return shape.empty() ? std::nullopt : shape.front().symbol();
}

bool SamplesAreIndependent(const Graph& graph) {
  const std::optional<std::string> batch = BatchSymbol(graph);
  if (!batch) return false;
  const auto is_per_sample = [&](NodeId id) {
    return id != kAbsent && AnyMentions(graph[id].type.shape, *batch);
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.type.contents) continue;
    if (node.Is(kInput) || is_per_sample(id) || std::ranges::any_of(node.inputs, is_per_sample)) {
      if (!IsBatchMajor(node.type, *batch)) return false;
      if (is_per_sample(node.input(0)) && WorksAlongBatch(graph, node)) return false;
      // Each row of the indices reads the row of the data that has its number.
      if (node.Is(kGatherElements) && node.Get<int64_t>("axis") % node.type.rank() != 0 &&
          graph[node.input(0)].type.shape[0] != node.type.shape[0]) {
        return false;
      }
    }
    // The size of the batch may shape a tensor, but may not become a value in one.
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (!node.has(slot) || (slot == 2 && node.Is(kSlice)) ||
          (slot > 0 && (node.Is(kReshape) || node.Is(kExpand) || node.Is(kResize))))
        continue;
      if (AnyMentions(graph[node.input(slot)].type.contents.value_or(Dims{}), *batch)) return false;
    }
  }
  return std::ranges::all_of(graph.outputs(), [&](const Output& output) {
    return IsBatchMajor(graph[output.value].type, *batch);
  });
}

std::vector<Slices> SliceBatch(int64_t batch, int threads, int64_t most_samples) {
  if (batch % threads > 0 && batch <= most_samples * threads) return {{batch, 1, threads}};
  std::vector<Slices> slices;
  if (const int64_t each = batch / threads; each > 0) {
    const int64_t rounds = kernels::CeilDiv(each, most_samples);
    const int64_t longer = each % rounds;
    if (longer > 0) slices.push_back({each / rounds + 1, longer * threads, 1});
    slices.push_back({each / rounds, (rounds - longer) * threads, 1});
  }
  if (batch % threads > 0) slices.push_back({batch % threads, 1, threads});
  return slices;
}

}  // namespace nightbench::engine
