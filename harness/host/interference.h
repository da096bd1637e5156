#pragma once

#include <filesystem>
#include <vector>

namespace nightbench {

// Signs from outside a worker that it did not have its CPUs to itself. The counters only grow:
// subtract a reading taken before a measurement from one taken after it.
struct Interference {
  double steal_s = 0;  // Taken by the hypervisor, summed over the CPUs, in steps of 10 ms.
  double busy_s = 0;   // Spent on any process, summed likewise.
  long throttled_periods = 0;

  Interference operator-(const Interference& before) const {
    return {steal_s - before.steal_s, busy_s - before.busy_s,
            throttled_periods - before.throttled_periods};
  }
};

Interference ReadInterference(const std::vector<int>& cpus,
                              const std::filesystem::path& root = "/");

}  // namespace nightbench
