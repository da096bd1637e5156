#pragma once

#include "engine/worker/case.h"

namespace nightbench::worker {

// The reply to `check`: holds the very program that is timed to the accuracy rules.
Json CheckAccuracy(const Case& loaded, engine::Program& program);

}  // namespace nightbench::worker
