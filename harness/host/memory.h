#pragma once

#include <filesystem>

#include "harness/placement/placement.h"

namespace nightbench {

// The memory that a new worker could take now, in MB: the least that the machine, the nodes which
// it is bound to, the cgroup and `ulimit -v` leave. `root` stands for "/".
long AvailableMemoryMb(const Placement& placement, const std::filesystem::path& root = "/");

}  // namespace nightbench
