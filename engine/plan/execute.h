#pragma once

#include "engine/plan/plan.h"

namespace nightbench::engine {

// The memory for one run of a plan. Inputs and outputs are row-major, in the graph's order.
struct Binding {
  std::vector<std::byte*> inputs;
  std::vector<std::byte*> outputs;
  std::byte* workspace = nullptr;  // Of plan.workspace_bytes().
  double* step_seconds = nullptr;  // If given, each step's time is added to its element.
};

void Execute(const Plan& plan, const Binding& binding);

// Runs `count` jobs of one thread each on `threads` threads. Rethrows the first exception.
void ForEachOnThreads(int64_t count, int threads,
                      const std::function<void(int64_t job, int thread)>& run);

// How many threads OpenMP really starts when asked for `threads`.
int TeamSize(int threads);

}  // namespace nightbench::engine
