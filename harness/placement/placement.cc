#include "harness/placement/placement.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/base/error.h"
#include "harness/base/text.h"
#include "harness/placement/index_list.h"

namespace nightbench {
namespace {

using Cpus = std::vector<Cpu>;

template <typename Field>
std::set<Field> Distinct(const Cpus& cpus, Field Cpu::* field) {
  std::set<Field> values;
  for (const Cpu& cpu : cpus) values.insert(cpu.*field);
  return values;
}

int CountCores(const Cpus& cpus) { return Distinct(cpus, &Cpu::core).size(); }

std::vector<int> Indexes(const Cpus& cpus) {
  const std::set<int> indexes = Distinct(cpus, &Cpu::index);
  return {indexes.begin(), indexes.end()};
}

std::string Choice(std::string_view what, std::string_view value,
                   const std::vector<std::string>& known) {
  std::string choice = Lowercase(Trim(value));
  if (std::ranges::find(known, choice) == known.end()) {
    throw UsageError(UnknownName(what, value, known));
  }
  return choice;
}

// Named types go from performance down to efficiency and then low power. Of kinds that only their
// speed tells apart, the top is often a lone core, so "performance" is the largest but the slowest.
void KeepOneKind(Cpus& cpus, std::string_view cores, bool has_core_types) {
  const std::set<int> kinds = Distinct(cpus, &Cpu::kind);
  if (cores == "any" || kinds.size() < 2) return;
  int wanted = *kinds.begin();
  if (has_core_types) {
    wanted = *std::next(kinds.rbegin(), cores == "performance" ? 0 : 1);
  } else if (cores == "performance") {
    std::map<int, int> sizes;
    for (const Cpu& cpu : cpus) sizes[cpu.kind] += cpu.kind != *kinds.begin();
    for (const int kind : kinds) wanted = sizes[kind] >= sizes[wanted] ? kind : wanted;
  }
  std::erase_if(cpus, [&](const Cpu& cpu) { return cpu.kind != wanted; });
}

// The CPUs that the request leaves to choose from.
Cpus Candidates(const Topology& topology, const PlacementRequest& request,
                const std::vector<int>& named_nodes) {
  const std::string cores =
      Choice("core kind", request.cores, {"performance", "efficiency", "any"});
  Cpus cpus = topology.cpus;
  if (!request.cpus.empty()) {
    const std::vector<int> named = SelectIndexes(request.cpus, Indexes(cpus), "CPU");
    std::erase_if(cpus,
                  [&](const Cpu& cpu) { return !std::ranges::binary_search(named, cpu.index); });
    return cpus;
  }
  std::erase_if(cpus, [&](const Cpu& cpu) {
    const bool on_named_node = cpu.node && std::ranges::binary_search(named_nodes, *cpu.node);
    return !cpu.by_default || (!named_nodes.empty() && !on_named_node);
  });
  if (cpus.empty()) {
    throw UsageError(fmt::format("node {} has none of the allowed CPUs, {}", request.nodes,
                                 FormatIndexList(Indexes(topology.cpus))));
  }
  KeepOneKind(cpus, cores, topology.has_core_types);
  return cpus;
}

// The candidates by node: those with local memory first, then the largest, then in topology order.
std::vector<Cpus> GroupByNode(const Cpus& cpus) {
  std::vector<Cpus> groups;
  for (const Cpu& cpu : cpus) {
    auto group = std::ranges::find(groups, cpu.node, [](const Cpus& g) { return g[0].node; });
    if (group == groups.end()) group = groups.emplace(group);
    group->push_back(cpu);
  }
  std::ranges::stable_sort(groups, std::greater(), [](const Cpus& group) {
    return std::pair(group[0].node.has_value(), CountCores(group));
  });
  return groups;
}

// Up to `threads` CPUs, filling node after node. Unless siblings are wanted, every core gets a
// thread before any core gets a second.
Cpus Take(const std::vector<Cpus>& groups, int threads, bool siblings_together) {
  Cpus cpus;
  std::map<int, int> seen_of_core, turn_of_cpu;
  for (const Cpus& group : groups) {
    for (const Cpu& cpu : group) {
      cpus.push_back(cpu);
      turn_of_cpu[cpu.index] = siblings_together ? 0 : seen_of_core[cpu.core]++;
    }
  }
  std::ranges::stable_sort(cpus, {}, [&](const Cpu& cpu) { return turn_of_cpu[cpu.index]; });
  cpus.resize(std::min<size_t>(threads, cpus.size()));
  return cpus;
}

void NoteDepartures(const Topology& topology, const Cpus& cpus, Placement& plan) {
  const auto note = [&](bool applies, const std::string& text) {
    if (applies) plan.notes.push_back(text);
  };
  const auto nodes = Distinct(cpus, &Cpu::node);
  note(plan.threads > std::ssize(cpus),
       fmt::format("{} threads share {} CPUs", plan.threads, cpus.size()));
  note(CountCores(cpus) < std::ssize(cpus), "some threads share a core");
  note(plan.threads > topology.quota.value_or(kMaxThreads),
       fmt::format("the cgroup's quota is only {:g} CPUs", topology.quota.value_or(0)));
  note(nodes.size() > 1, fmt::format("the CPUs span {} NUMA nodes", nodes.size()));
  note(nodes.contains(std::nullopt), "some CPUs have no allowed local memory");
  note(Distinct(cpus, &Cpu::kind).size() > 1, "the cores are of different kinds");
}

}  // namespace

Placement PlanPlacement(const Topology& topology, const PlacementRequest& request) {
  if (request.threads && (*request.threads < 1 || *request.threads > kMaxThreads)) {
    throw UsageError(
        fmt::format("threads must be 1 to {} or max, not {}", kMaxThreads, *request.threads));
  }
  const bool use_siblings = Choice("SMT policy", request.smt, {"avoid", "use"}) == "use";
  const bool cpus_named = !request.cpus.empty();
  Placement plan;
  plan.uniform_memory = topology.uniform_memory;
  plan.simulated = topology.simulated;
  plan.strict = request.strict;
  if (!request.nodes.empty()) plan.nodes = SelectIndexes(request.nodes, topology.nodes, "node");

  const Cpus candidates = Candidates(topology, request, plan.nodes);
  const std::vector<Cpus> groups = GroupByNode(candidates);

  // "max" is all that was named, or else the best node, and never more than the quota pays for.
  const Cpus& widest = cpus_named || !plan.nodes.empty() ? candidates : groups.front();
  const int most = cpus_named || use_siblings ? std::ssize(widest) : CountCores(widest);
  const double quota = topology.quota.value_or(kMaxThreads);
  plan.threads = request.threads.value_or(std::clamp(static_cast<int>(quota), 1, most));

  const Cpus cpus = Take(groups, plan.threads, use_siblings);
  plan.cpus = Indexes(cpus);
  for (const Cpu& cpu : topology.cpus) {
    if (std::ranges::binary_search(plan.cpus, cpu.index)) plan.thread_order.push_back(cpu.index);
  }
  if (plan.nodes.empty()) {
    for (const std::optional<int>& node : Distinct(cpus, &Cpu::node)) {
      if (node) plan.nodes.push_back(*node);
    }
  }
  const int seats = cpus_named || use_siblings ? std::ssize(cpus) : CountCores(cpus);
  plan.oversubscribed = plan.threads > seats || plan.threads > quota;
  NoteDepartures(topology, cpus, plan);
  if (plan.strict && plan.nodes.empty()) {
    throw UsageError(fmt::format("strict placement: CPUs {} have no allowed local memory to bind",
                                 FormatIndexList(plan.cpus)));
  }
  return plan;
}

std::string Describe(const Placement& placement) {
  const auto plural = [](size_t count) { return count == 1 ? "" : "s"; };
  std::string text =
      fmt::format("{} thread{} on CPU{} {}, memory ", placement.threads, plural(placement.threads),
                  plural(placement.cpus.size()), FormatIndexList(placement.cpus));
  text += placement.nodes.empty() ? "not bound"
                                  : fmt::format("on node{} {}", plural(placement.nodes.size()),
                                                FormatIndexList(placement.nodes));
  if (placement.oversubscribed) text += ", oversubscribed";
  for (const std::string& note : placement.notes) text += "; " + note;
  return text;
}

void to_json(nlohmann::json& json, const Placement& placement) {
  json = {{"threads", placement.threads},     {"cpus", placement.cpus},
          {"nodes", placement.nodes},         {"oversubscribed", placement.oversubscribed},
          {"simulated", placement.simulated}, {"notes", placement.notes}};
}

}  // namespace nightbench
