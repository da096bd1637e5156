#pragma once

#include "engine/graph/graph.h"

namespace nightbench::engine {

// What the rest of a graph may throw away of an image. A method that mixes neighbours could let a
// huge or non-finite value there spoil one that is kept.
struct Discards {
  bool pixels = false;
  bool channels = false;
};

// For each node of a pruned graph. It errs towards true.
std::vector<Discards> FindDiscards(const Graph& graph);

}  // namespace nightbench::engine
