#pragma once

#include "harness/config/config.h"
#include "harness/history/history.h"
#include "harness/records/outcome.h"

namespace nightbench {

// Runs a night as a job array and merges it. A part that does not finish is submitted once more.
// At the deadline, or on an interrupt, the array is cancelled.
Outcome RunOnSlurm(const Config& config, History& history);

}  // namespace nightbench
