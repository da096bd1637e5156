#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace nightbench::kernels {

// The instruction set that the Highway kernels dispatch to, such as "AVX2".
std::string TargetName();

// Floats in one vector of that instruction set.
int64_t VectorLanes();

// The size of one core's second-level cache, from which all blocking is derived.
int64_t CacheBytes();

// Whether vector additions run beside a full load of FMAs, at no cost to them.
bool HasSpareAdders();

std::string HighwayVersion();

// Every instruction set that is both compiled in and supported by this CPU, best first.
std::vector<std::string> AvailableTargets();

// Dispatches to one available target while it lives. Packed weights do not survive the switch.
class ScopedTarget {
 public:
  explicit ScopedTarget(const std::string& name);
  ~ScopedTarget();
  ScopedTarget(const ScopedTarget&) = delete;
  ScopedTarget& operator=(const ScopedTarget&) = delete;
};

}  // namespace nightbench::kernels
