#pragma once

#include "engine/graph/graph.h"

namespace nightbench::engine {

// The axes that a Reduce node folds, counted from the front and in order.
Ints ReducedAxes(const Graph& graph, const Node& node);

inline bool KeepsAxes(const Node& reduce) { return reduce.Get<int64_t>("keepdims", 1) != 0; }

}  // namespace nightbench::engine
