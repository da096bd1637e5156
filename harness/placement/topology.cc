#include "harness/placement/topology.h"

#include <fmt/format.h>
#include <hwloc.h>

#include <cstdlib>
#include <memory>

#include <algorithm>
#include <span>
#include "harness/base/error.h"
#include "harness/base/files.h"
#include "harness/placement/cgroup.h"

namespace nightbench {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;
using Handle = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

Bitmap NewBitmap() { return {hwloc_bitmap_alloc(), hwloc_bitmap_free}; }

Handle Load() {
  hwloc_topology_t created = nullptr;
  if (hwloc_topology_init(&created) != 0) ThrowErrno("start hwloc");
  Handle machine(created, hwloc_topology_destroy);

  // hwloc reads these variables itself, but takes the real machine if they are wrong.
  for (const auto& [name, describe] : {std::pair{"HWLOC_SYNTHETIC", &hwloc_topology_set_synthetic},
                                       std::pair{"HWLOC_XMLFILE", &hwloc_topology_set_xml}}) {
    const char* value = std::getenv(name);
    if (value == nullptr || *value == '\0') continue;
    if (describe(created, value) != 0 || hwloc_topology_load(created) != 0) {
      throw UsageError(fmt::format("hwloc cannot load the topology {}={}", name, value));
    }
    return machine;
  }
  if (hwloc_topology_load(created) != 0) ThrowErrno("read this machine's topology");
  return machine;
}

// Of the nodes that are local to a CPU, the one for ordinary allocations. The nearest may instead
// be small and fast (HBM), large and slow (CXL), or a GPU's.
std::optional<int> LocalNode(hwloc_topology_t machine, hwloc_const_nodeset_t ordinary,
                             hwloc_obj_t cpu) {
  std::optional<int> other;
  hwloc_obj_t node = nullptr;
  while ((node = hwloc_get_next_obj_by_type(machine, HWLOC_OBJ_NUMANODE, node)) != nullptr) {
    if (hwloc_bitmap_isset(node->cpuset, cpu->os_index) == 0) continue;
    if (hwloc_bitmap_isset(ordinary, node->os_index) != 0) return node->os_index;
    if (!other) other = node->os_index;
  }
  return other;
}

// hwloc's kinds, from the slowest if it can rank them, each with its name if it has one.
std::vector<std::string> CoreTypes(hwloc_topology_t machine) {
  std::vector<std::string> types;
  for (int kind = 0; kind < hwloc_cpukinds_get_nr(machine, 0); ++kind) {
    int efficiency = 0;
    unsigned count = 0;
    hwloc_info_s* facts = nullptr;
    hwloc_cpukinds_get_info(machine, kind, nullptr, &efficiency, &count, &facts, 0);
    if (efficiency < 0) return {};
    std::string& type = types.emplace_back();
    for (const hwloc_info_s& fact : std::span(facts, count)) {
      if (std::string_view(fact.name) == "CoreType") type = fact.value;
    }
  }
  return types;
}

// hwloc also tells kinds apart by their top frequency, which differs between the equal cores of
// many desktop processors. So the kinds of one core type share a rank.
int Kind(hwloc_topology_t machine, const std::vector<std::string>& types, hwloc_obj_t cpu) {
  const int kind = hwloc_cpukinds_get_by_cpuset(machine, cpu->cpuset, 0);
  if (kind < 0 || types.empty()) return 0;
  return types[kind].empty() ? kind : std::ranges::find(types, types[kind]) - types.begin();
}

}  // namespace

Topology ReadTopology() {
  const Handle handle = Load();
  hwloc_topology_t machine = handle.get();
  Topology topology;
  topology.simulated = hwloc_topology_is_thissystem(machine) == 0;
  topology.uniform_memory = hwloc_bitmap_weight(hwloc_topology_get_complete_nodeset(machine)) == 1;

  // hwloc has left out what the cpuset forbids. A mask from taskset or a scheduler narrows that.
  const Bitmap inherited = NewBitmap(), isolated = NewBitmap();
  hwloc_bitmap_fill(inherited.get());
  if (!topology.simulated) {
    if (hwloc_get_cpubind(machine, inherited.get(), HWLOC_CPUBIND_THREAD) != 0) {
      ThrowErrno("read the allowed CPUs");
    }
    hwloc_bitmap_list_sscanf(isolated.get(),
                             ReadKernelFile("/sys/devices/system/cpu/isolated").c_str());
    topology.quota = CgroupCpuQuota();
  }

  const Bitmap ordinary = NewBitmap();
  if (hwloc_topology_get_default_nodeset(machine, ordinary.get(), 0) != 0) {
    ThrowErrno("find this machine's ordinary memory");
  }
  const std::vector<std::string> types = CoreTypes(machine);
  topology.has_core_types = !types.empty() && !types.back().empty();
  hwloc_obj_t object = nullptr;
  while ((object = hwloc_get_next_obj_by_type(machine, HWLOC_OBJ_NUMANODE, object)) != nullptr) {
    topology.nodes.push_back(object->os_index);
  }
  while ((object = hwloc_get_next_obj_by_type(machine, HWLOC_OBJ_PU, object)) != nullptr) {
    const bool by_default = hwloc_bitmap_isset(inherited.get(), object->os_index) != 0;
    if (!by_default && hwloc_bitmap_isset(isolated.get(), object->os_index) == 0) continue;
    const hwloc_obj* core = hwloc_get_ancestor_obj_by_type(machine, HWLOC_OBJ_CORE, object);
    topology.cpus.push_back({.index = static_cast<int>(object->os_index),
                             .core = hwloc_bitmap_first((core != nullptr ? core : object)->cpuset),
                             .node = LocalNode(machine, ordinary.get(), object),
                             .kind = Kind(machine, types, object),
                             .by_default = by_default});
  }
  return topology;
}

}  // namespace nightbench
