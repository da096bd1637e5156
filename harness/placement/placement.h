#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "harness/placement/topology.h"

namespace nightbench {

// What the user asked for, as typed in options or a config.
struct PlacementRequest {
  std::optional<int> threads;         // Absent means "max".
  std::string cpus;                   // --cpus, a numactl list: "0-3,8", "+0-3", "!0" or "all".
  std::string nodes;                  // --node, a numactl list: binds both CPUs and memory.
  std::string smt = "avoid";          // --smt: "avoid" or "use" a core's second hardware thread.
  std::string cores = "performance";  // --cores: "performance", "efficiency" or "any".
  bool strict = false;                // --strict: refuse to measure unless the binding holds.

  bool operator==(const PlacementRequest&) const = default;
};

// Where a worker is to run.
struct Placement {
  int threads = 1;
  std::vector<int> cpus;        // Distinct, ascending. Fewer than `threads` when threads share.
  std::vector<int> nodes;       // The memory to bind. Empty if the CPUs have no allowed local one.
  bool oversubscribed = false;  // More threads than cores (than CPUs, if asked for), or than quota.
  bool uniform_memory = true;   // These two are the topology's.
  bool simulated = false;
  bool strict = false;
  std::vector<std::string> notes;  // Each departure from the default policy, for the user.

  // `cpus` in the order in which threads take them: neighbours share the most caches.
  std::vector<int> thread_order;
};

inline constexpr int kMaxThreads = 4096;

// Throws UsageError for a request that is malformed or reaches outside the allowed set.
Placement PlanPlacement(const Topology& topology, const PlacementRequest& request);

// One line for a dry run, such as "4 threads on CPUs 0-3, memory on node 0".
std::string Describe(const Placement& placement);

void to_json(nlohmann::json& json, const Placement& placement);

}  // namespace nightbench
