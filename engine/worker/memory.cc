#include "engine/worker/memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/ops/ops.h"

namespace nightbench::worker {
namespace {

using namespace engine;

constexpr double kMegabyte = 1 << 20;

bool IsView(const Node& node) {
  return std::ranges::count(
             std::initializer_list<const Op*>{&kExpand, &kFlatten, &kIdentity, &kReshape, &kSlice,
                                              &kSqueeze, &kTranspose, &kUnfold, &kUnsqueeze},
             node.op) > 0;
}

double BytesOf(const Type& type) {
  return static_cast<double>(Product(type.shape).value() * ElementBytes(type.dtype));
}

}  // namespace

void MemoryBudget::Require(double bytes, std::string_view purpose) const {
  if (!megabytes_ || bytes <= *megabytes_ * kMegabyte) return;
  throw DoesNotFit(fmt::format("it needs at least {:.0f} MB {}, and {:.0f} MB are available",
                               std::ceil(bytes / kMegabyte), purpose, *megabytes_));
}

Footprint::Footprint(const Graph& graph, const Sizes& sizes) {
  const std::vector<Type> types = graph.TypesAt(sizes);
  // A view owns no memory, and keeps its owner alive.
  std::vector<NodeId> owner(graph.size()), last_use(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    owner[id] = IsView(graph[id]) ? owner[graph[id].input(0)] : id;
    last_use[id] = id;
    for (const NodeId input : graph[id].inputs) {
      if (input != kAbsent) last_use[owner[input]] = id;
    }
  }
  std::vector<bool> is_output(graph.size());
  for (const Output& output : graph.outputs()) {
    outputs += BytesOf(types[output.value]);
    is_output[owner[output.value]] = true;
  }

  std::vector<double> freed_after(graph.size());
  double alive = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const double bytes = BytesOf(types[id]);
    if (graph[id].Is(kConstant)) {
      weights += bytes;
    } else if (graph[id].Is(kInput)) {
      inputs += bytes;
    } else if (owner[id] == id && !is_output[id]) {
      temporaries = std::max(temporaries, alive += bytes);
      freed_after[last_use[id]] += bytes;
    }
    alive -= freed_after[id];
  }
}

double Footprint::ToRun(Backend backend) const {
  return weights + inputs + std::max(outputs, backend == Backend::kEager ? temporaries : 0);
}

// The program stays loaded while a second copy of the graph runs eagerly, on packed weights.
double Footprint::ToCheck() const {
  return 2 * weights + inputs + std::max(2 * outputs, temporaries);
}

}  // namespace nightbench::worker
