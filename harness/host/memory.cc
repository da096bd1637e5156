#include "harness/host/memory.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <climits>

#include "harness/base/files.h"
#include "harness/placement/cgroup.h"

namespace nightbench {
namespace {

// A node's file has no MemAvailable, so this adds up what is free and what the kernel can drop.
long AvailableOnNodes(const std::vector<int>& nodes, const std::filesystem::path& root) {
  long kilobytes = 0;
  for (const int node : nodes) {
    const std::string text =
        ReadKernelFile(root / fmt::format("sys/devices/system/node/node{}/meminfo", node));
    for (const char* field : {"MemFree", "Active(file)", "Inactive(file)", "SReclaimable"}) {
      kilobytes += KernelCounter(text, fmt::format("Node {} {}", node, field));
    }
  }
  return kilobytes * 1024;
}

}  // namespace

long AvailableMemoryMb(const Placement& placement, const std::filesystem::path& root) {
  rlimit address_space = {};
  getrlimit(RLIMIT_AS, &address_space);
  long bytes = static_cast<long>(std::min<rlim_t>(address_space.rlim_cur, LONG_MAX));
  // A figure of 0 is one that the kernel does not give.
  for (const long known :
       {KernelCounter(ReadKernelFile(root / "proc/meminfo"), "MemAvailable") * 1024,
        placement.uniform_memory ? 0 : AvailableOnNodes(placement.nodes, root)}) {
    if (known > 0) bytes = std::min(bytes, known);
  }
  return std::min(bytes, CgroupFreeMemory(root).value_or(bytes)) >> 20;
}

}  // namespace nightbench
