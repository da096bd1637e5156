#pragma once

#include "engine/graph/graph.h"

// A thread that takes whole samples through the whole graph keeps them in its cache and never
// waits at a barrier. These decide whether, and how, a batch is cut up that way.
namespace nightbench::engine {

// The symbol on the leading axis of the first input, if there is one.
std::optional<std::string> BatchSymbol(const Graph& graph);

// Whether running parts of a batch one by one provably gives what the whole batch gives.
bool SamplesAreIndependent(const Graph& graph);

// Equal slices of a batch, which follow each other.
struct Slices {
  int64_t samples;  // In each.
  int64_t count;
  int threads;  // On each: one, or all.

  bool operator==(const Slices&) const = default;
};

// Gives every thread the same number of samples to itself, in slices of up to `most_samples`.
// All threads then share the few that are left. That reads the weights once more, so they share the
// whole of an uneven batch that is no more than a slice for each.
std::vector<Slices> SliceBatch(int64_t batch, int threads, int64_t most_samples);

}  // namespace nightbench::engine
