#pragma once

#include <functional>

#include "harness/config/config.h"
#include "harness/history/history.h"
#include "harness/records/outcome.h"

namespace nightbench {

// A night of a config that names a repository: fetches, builds the newest commit, hands `measure`
// the config of that build, and then bisects the findings for as long as the config allows. If the
// commit does not build, every row fails with the build's log.
Outcome TrackRepository(const Config& config, History& history,
                        const std::function<Outcome(const Config&)>& measure);

}  // namespace nightbench
