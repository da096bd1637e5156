#pragma once

#include "harness/builds/snapshots.h"
#include "harness/measure/machine.h"

namespace nightbench {

// Starts a worker and loads its case. `log` may be empty.
std::unique_ptr<Runner> StartWorker(Machine& machine, const Snapshots& snapshots,
                                    const Launch& launch, const std::filesystem::path& log);

}  // namespace nightbench
