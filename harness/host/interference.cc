#include "harness/host/interference.h"

#include <unistd.h>

#include <algorithm>

#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/placement/cgroup.h"

namespace nightbench {

Interference ReadInterference(const std::vector<int>& cpus, const std::filesystem::path& root) {
  enum Column { kUser = 1, kNice, kSystem, kIdle, kWait, kInterrupts, kSoftInterrupts, kSteal };
  const double ticks_a_second = sysconf(_SC_CLK_TCK);
  const std::string stat = ReadKernelFile(root / "proc/stat");
  Interference total;
  for (const std::string_view line : Split(stat, '\n')) {
    if (!line.starts_with("cpu")) continue;
    const auto fields = Words(line);
    const auto cpu = ParseNumber<int>(fields[0].substr(3));
    if (fields.size() <= kSteal || std::ranges::find(cpus, cpu) == cpus.end()) continue;
    const auto seconds = [&](Column column) {
      return ParseNumber<long>(fields[column]).value_or(0) / ticks_a_second;
    };
    total.steal_s += seconds(kSteal);
    total.busy_s += seconds(kUser) + seconds(kNice) + seconds(kSystem);
  }
  total.throttled_periods = CgroupThrottledPeriods(root);
  return total;
}

}  // namespace nightbench
