#pragma once

#include <optional>
#include <vector>

namespace nightbench {

// One hardware thread.
struct Cpu {
  int index = 0;            // As the operating system numbers it.
  int core = 0;             // Siblings share it.
  std::optional<int> node;  // The NUMA node of its local memory, if that memory may be used.
  int kind = 0;             // On a hybrid processor, higher is faster.
  bool by_default = true;   // False for an isolated CPU, which is used only when it is named.
};

// What this process may use of the machine.
struct Topology {
  std::vector<Cpu> cpus;        // In topology order: neighbours share the most caches.
  std::vector<int> nodes;       // NUMA nodes whose memory is allowed.
  bool uniform_memory = true;   // The whole machine has one node, so no memory is remote.
  std::optional<double> quota;  // The cgroup's limit, in CPUs.
  bool has_core_types = false;  // The processor itself names its kinds of core.
  bool simulated = false;       // Described by HWLOC_XMLFILE or HWLOC_SYNTHETIC: good only to plan.
};

// This machine, or the one that those variables describe. Throws UsageError if they are wrong.
Topology ReadTopology();

}  // namespace nightbench
