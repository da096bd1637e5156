#pragma once

#include "engine/graph/graph.h"

namespace nightbench::engine {

// What the node does to its first input, if a kernel's epilogue can do the same.
std::optional<kernels::Activation> ActivationOf(const Graph& graph, const Node& node);

}  // namespace nightbench::engine
