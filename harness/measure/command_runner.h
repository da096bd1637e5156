#pragma once

#include <memory>

#include "harness/builds/snapshots.h"
#include "harness/measure/machine.h"

namespace nightbench {

// Runs a benchmark that knows nothing of the worker protocol, pinned, to its end. Its one figure
// then answers every call. Throws CaseFailure.
std::unique_ptr<Runner> RunBenchmarkCommand(Machine& machine, const Snapshots& snapshots,
                                            const Launch& launch);

}  // namespace nightbench
