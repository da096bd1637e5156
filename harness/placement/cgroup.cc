#include "harness/placement/cgroup.h"

#include <algorithm>
#include <string>
#include <vector>

#include "harness/base/files.h"
#include "harness/base/text.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

bool Lists(std::string_view list, std::string_view name) {
  const auto names = Split(list, ',');
  return std::ranges::find(names, name) != names.end();
}

// This process's group in the v1 hierarchy of `controller`, or in v2 if that is empty.
std::optional<fs::path> OwnGroup(std::string_view memberships, std::string_view controller) {
  for (const std::string_view line : Split(memberships, '\n')) {
    const auto fields = Split(line, ':');
    if (fields.size() >= 3 && Lists(fields[1], controller)) {
      return line.substr(fields[0].size() + fields[1].size() + 2);
    }
  }
  return std::nullopt;
}

// The folders of this process's groups and of their visible ancestors, in both versions.
std::vector<fs::path> GroupFolders(const fs::path& root, std::string_view controller) {
  const std::string memberships = ReadKernelFile(root / "proc/self/cgroup");
  const std::string mounts = ReadKernelFile(root / "proc/self/mountinfo");
  std::vector<fs::path> folders;
  for (const std::string_view line : Split(mounts, '\n')) {
    // ID, parent, device, root, mount point, options, optional fields, "-", type, source, options.
    const auto fields = Words(line);
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (type != "cgroup2" && !(type == "cgroup" && Lists(fields.back(), controller))) continue;
    const auto group = OwnGroup(memberships, type == "cgroup2" ? "" : controller);
    if (!group) continue;

    folders.push_back(root / fs::path(fields[4]).relative_path());
    // A container mounts only its own part of the hierarchy.
    for (const fs::path& step : group->lexically_relative(fields[3])) {
      if (step == "." || step == "..") break;
      folders.push_back(folders.back() / step);
    }
  }
  return folders;
}

// "max" and -1 both mean that there is no limit.
template <typename Number>
void Tighten(std::optional<Number>& limit, std::optional<Number> candidate) {
  if (candidate > 0 && (!limit || candidate < limit)) limit = candidate;
}

std::optional<double> Ratio(std::string_view quota, std::string_view period) {
  const auto numerator = ParseNumber<double>(quota), denominator = ParseNumber<double>(period);
  if (!numerator || !denominator) return std::nullopt;
  return *numerator / *denominator;
}

// Versions 2 and 1 name a figure differently, and a folder has only one of the files.
std::optional<long> Figure(const fs::path& folder, const char* unified, const char* legacy) {
  return ParseNumber<long>(ReadKernelFile(folder / unified) + ReadKernelFile(folder / legacy));
}

std::optional<long> MemoryLimitIn(const fs::path& folder) {
  std::optional<long> limit = Figure(folder, "memory.max", "memory.limit_in_bytes");
  // Past this one the kernel throttles the group, which spoils every timing.
  Tighten(limit, ParseNumber<long>(ReadKernelFile(folder / "memory.high")));
  return limit;
}

long MemoryHeldIn(const fs::path& folder) {
  long held = Figure(folder, "memory.current", "memory.usage_in_bytes").value_or(0);
  const std::string stat = ReadKernelFile(folder / "memory.stat");
  for (const std::string cache : {"active_file", "inactive_file", "slab_reclaimable"}) {
    // Version 1 counts a group's descendants only in its totals.
    held -= std::max(KernelCounter(stat, cache), KernelCounter(stat, "total_" + cache));
  }
  return std::max(0L, held);
}

}  // namespace

std::optional<double> CgroupCpuQuota(const fs::path& root) {
  std::optional<double> quota;
  for (const fs::path& folder : GroupFolders(root, "cpu")) {
    const std::string unified = ReadKernelFile(folder / "cpu.max");
    if (const auto words = Words(unified); words.size() == 2) {
      Tighten(quota, Ratio(words[0], words[1]));
    }
    Tighten(quota, Ratio(ReadKernelFile(folder / "cpu.cfs_quota_us"),
                         ReadKernelFile(folder / "cpu.cfs_period_us")));
  }
  return quota;
}

std::optional<long> CgroupMemoryLimit(const fs::path& root) {
  std::optional<long> limit;
  for (const fs::path& folder : GroupFolders(root, "memory")) Tighten(limit, MemoryLimitIn(folder));
  return limit;
}

std::optional<long> CgroupFreeMemory(const fs::path& root) {
  std::optional<long> least;
  for (const fs::path& folder : GroupFolders(root, "memory")) {
    const std::optional<long> limit = MemoryLimitIn(folder);
    if (!limit) continue;
    const long left = std::max(0L, *limit - MemoryHeldIn(folder));
    least = std::min(left, least.value_or(left));
  }
  return least;
}

long CgroupThrottledPeriods(const fs::path& root) {
  long periods = 0;
  for (const fs::path& folder : GroupFolders(root, "cpu")) {
    periods += KernelCounter(ReadKernelFile(folder / "cpu.stat"), "nr_throttled");
  }
  return periods;
}

}  // namespace nightbench
