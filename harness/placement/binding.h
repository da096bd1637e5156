#pragma once

#include <vector>

namespace nightbench {

// Both apply to the calling thread and to what it starts. They return false, with errno set, if the
// kernel refuses.
bool BindToCpus(const std::vector<int>& cpus);
bool BindMemory(const std::vector<int>& nodes);

}  // namespace nightbench
