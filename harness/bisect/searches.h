#pragma once

#include "harness/bisect/trail.h"

// Both fill in the trail's result, and may throw SearchStopped.
namespace nightbench {

// Finds the builds that moved a figure: in the given direction, or else whichever way it went.
// Pairs that the bench's history has are not taken again.
void SearchForSteps(Trail& trail, Metric metric, std::optional<Verdict> direction);

// Finds the build that began or ended a failure: to build, to run or to be accurate. Returns false
// if both ends pass each of `tries` runs.
bool SearchForFailure(Trail& trail, int tries);

}  // namespace nightbench
