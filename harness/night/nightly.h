#pragma once

#include "harness/config/planner.h"
#include "harness/records/outcome.h"

namespace nightbench {

// Runs or resumes a whole night on this host, under its lock, into the config's results folder.
Outcome RunNightly(const Config& config, const Suite& suite);

}  // namespace nightbench
