#pragma once

#include <filesystem>
#include <optional>

namespace nightbench {

// The limits that this process's control groups and their ancestors set, in cgroup v1 or v2.
// `root` stands for "/", so that a saved /proc and /sys can be read.

// The tightest CPU quota, in CPUs.
std::optional<double> CgroupCpuQuota(const std::filesystem::path& root = "/");

// The tightest memory limit, in bytes.
std::optional<long> CgroupMemoryLimit(const std::filesystem::path& root = "/");

// The least that any limit leaves beside what its group holds, in bytes. Cached files do not count
// as held, since the kernel drops them first.
std::optional<long> CgroupFreeMemory(const std::filesystem::path& root = "/");

// How many scheduling periods have been cut short by a quota so far.
long CgroupThrottledPeriods(const std::filesystem::path& root = "/");

}  // namespace nightbench
