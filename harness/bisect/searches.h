#pragma once

#include "harness/bisect/state.h"

// Both fill in the state's result, and may throw SearchStopped.
namespace nightbench {

// Finds the builds that moved a figure: in the given direction, or else whichever way it went.
// Pairs that the context's history has are not taken again.
void SearchForSteps(BisectState& state, Metric metric, std::optional<Verdict> direction);

// Finds the build that began or ended a failure: to build, to run or to be accurate. Returns false
// if both ends pass each of `tries` runs.
bool SearchForFailure(BisectState& state, int tries);

}  // namespace nightbench
