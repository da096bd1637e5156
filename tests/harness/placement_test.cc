#include "harness/placement/placement.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <fmt/format.h>
#include <filesystem>
#include <set>

#include "harness/base/error.h"
#include "harness/base/files.h"
#include "harness/host/memory.h"
#include "harness/placement/cgroup.h"
#include "harness/placement/index_list.h"
#include "tests/harness/system_support.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Topology Synthetic(const std::string& description) {
  const ScopedVariable variable("HWLOC_SYNTHETIC", description);
  return ReadTopology();
}

std::string Plan(const Topology& topology, const std::function<void(PlacementRequest&)>& ask = {}) {
  PlacementRequest request;
  if (ask) ask(request);
  return Describe(PlanPlacement(topology, request));
}

#define ASK(statements) [](PlacementRequest& r) { statements; }

TEST(Placement, TakesOneThreadACoreHoweverSiblingsAreNumbered) {
  EXPECT_EQ(Plan(Synthetic("pack:2 numa:1 core:4 pu:2")),
            "4 threads on CPUs 0,2,4,6, memory on node 0");
  EXPECT_EQ(Plan(Synthetic("pack:2 numa:1 core:2 pu:2(indexes=0,4,1,5,2,6,3,7)")),
            "2 threads on CPUs 0-1, memory on node 0");
  EXPECT_EQ(
      Plan(Synthetic("pack:2 numa:1 core:2 pu:2(indexes=0,4,2,6,1,5,3,7)"), ASK(r.nodes = "1")),
      "2 threads on CPUs 1,3, memory on node 1");
}

// Each half of the package has a fast node of its own, which is nearer than the package's DRAM.
TEST(Placement, BindsOrdinaryMemoryAndNotTheNearest) {
  EXPECT_EQ(Plan(Synthetic("pack:1 [numa] group:2 [numa(indexes=1,2,0)] core:2 pu:1")),
            "4 threads on CPUs 0-3, memory on node 0");
}

TEST(Placement, SpillsToNodesThenSiblingsThenShares) {
  const Topology machine = Synthetic("pack:2 numa:1 core:2 pu:2");
  EXPECT_EQ(Plan(machine, ASK(r.threads = 3)),
            "3 threads on CPUs 0,2,4, memory on nodes 0-1; the CPUs span 2 NUMA nodes");
  EXPECT_EQ(Plan(machine, ASK(r.threads = 3; r.nodes = "1")),
            "3 threads on CPUs 4-6, memory on node 1, oversubscribed; some threads share a core");
  EXPECT_THAT(Plan(machine, ASK(r.threads = 9)), HasSubstr("oversubscribed; 9 threads share 8"));
  EXPECT_EQ(Plan(machine, ASK(r.smt = "Use")),
            "4 threads on CPUs 0-3, memory on node 0; some threads share a core");
}

TEST(Placement, UsesNamedCpusAsNumactlDoes) {
  const Topology machine = Synthetic("pack:2 numa:1 core:2 pu:2");
  EXPECT_THAT(Plan(machine, ASK(r.cpus = "4-7")),
              HasSubstr("4 threads on CPUs 4-7, memory on node 1;"));
  EXPECT_EQ(Plan(machine, ASK(r.cpus = "4-7"; r.threads = 2)),
            "2 threads on CPUs 4,6, memory on node 1");
  EXPECT_EQ(Plan(machine, ASK(r.cpus = "6"; r.nodes = "0")), "1 thread on CPU 6, memory on node 0");
  EXPECT_THAT([&] { Plan(machine, ASK(r.cpus = "7-8")); },
              ThrowsMessage<UsageError>(HasSubstr("outside the allowed CPUs, 0-7")));
  EXPECT_THROW(Plan(machine, ASK(r.nodes = "2")), UsageError);
  EXPECT_THROW(Plan(machine, ASK(r.threads = 0)), UsageError);
  EXPECT_THROW(Plan(machine, ASK(r.smt = "maybe")), UsageError);
}

TEST(Placement, StaysInsideTheQuotaAndOffIsolatedCpus) {
  Topology machine = Synthetic("core:8 pu:1");
  machine.quota = 2.5;
  machine.cpus[0].by_default = false;
  EXPECT_EQ(Plan(machine), "2 threads on CPUs 1-2, memory on node 0");
  EXPECT_THAT(Plan(machine, ASK(r.threads = 3)), HasSubstr("oversubscribed; the cgroup's quota"));
  EXPECT_EQ(Plan(machine, ASK(r.cpus = "0")), "1 thread on CPU 0, memory on node 0");
}

TEST(Placement, KeepsToOneKindOfCore) {
  Topology machine = Synthetic("core:8 pu:1");
  for (Cpu& cpu : machine.cpus) cpu.kind = (cpu.index >= 4) + (cpu.index == 7);
  EXPECT_EQ(Plan(machine), "3 threads on CPUs 4-6, memory on node 0");
  EXPECT_EQ(Plan(machine, ASK(r.cores = "efficiency")), "4 threads on CPUs 0-3, memory on node 0");
  EXPECT_THAT(Plan(machine, ASK(r.cores = "any")), HasSubstr("of different kinds"));
}

TEST(Placement, NeverMistakesThisMachineForOneThatWillNotLoad) {
  EXPECT_THROW(Synthetic("no such level"), UsageError);
  const ScopedVariable variable("HWLOC_XMLFILE", "/no/such/file.xml");
  EXPECT_THROW(ReadTopology(), UsageError);
}

TEST(Placement, PlansForRecordedMachines) {
  const fs::path folder = NIGHTBENCH_SOURCE_DIR "/../shared/data/topologies";
  if (!fs::exists(folder)) GTEST_SKIP() << "no recorded topologies in " << folder;
  const auto load = [&](const std::string& name) {
    const ScopedVariable variable("HWLOC_XMLFILE", folder / (name + ".xml"));
    return ReadTopology();
  };
  const std::map<std::string, std::string> plans = {
      {"2s-smt-xeon-e5-2650", "8 threads on CPUs 0-7, memory on node 0"},
      {"2s-smt-interleaved", "6 threads on CPUs 0,2,4,6,8,10, memory on node 0"},
      {"snc-xeon-6230", "10 threads on CPUs 0,4,8,12,16,20,24,28,32,36, memory on node 0"},
      {"amd-ccx-epyc-7451", "6 threads on CPUs 0-5, memory on node 0"},
      {"hybrid-i7-1370p", "6 threads on CPUs 0,2,4,6,8,10, memory on node 0"},
      {"cgroup2-restricted", "4 threads on CPUs 0-3, memory on node 0"},
      {"cpuset-no-node0", "2 threads on CPUs 2-3, memory on node 1"},
      {"offline-cpus", "6 threads on CPUs 0-1,3-4,6,15, memory on node 0"}};
  for (const auto& [name, plan] : plans) EXPECT_EQ(Plan(load(name)), plan) << name;

  EXPECT_EQ(Plan(load("hybrid-i7-1370p"), ASK(r.cores = "efficiency")),
            "8 threads on CPUs 12-19, memory on node 0");
  EXPECT_THAT(Plan(load("cpuset-no-node0"), ASK(r.cpus = "0")), HasSubstr("memory not bound"));
  EXPECT_THROW(Plan(load("cpuset-no-node0"), ASK(r.cpus = "0"; r.strict = true)), UsageError);
  EXPECT_THROW(Plan(load("cpuset-no-node0"), ASK(r.nodes = "0")), UsageError);
  EXPECT_THROW(Plan(load("cgroup2-restricted"), ASK(r.nodes = "4")), UsageError);
}

// Eight cores, with each kind's CPUs as a mask, from the slowest kind up.
Topology Hybrid(const std::vector<std::pair<int, std::string>>& kinds) {
  const auto sets = [](int cpus) {
    return fmt::format(
        R"(cpuset="{0:#x}" complete_cpuset="{0:#x}" nodeset="0x1" complete_nodeset="0x1")", cpus);
  };
  std::string xml = fmt::format(
      R"(<topology version="2.0"><object type="Machine" os_index="0" {0} allowed_cpuset="0xff" )"
      R"(allowed_nodeset="0x1"><object type="NUMANode" os_index="0" {0}/>)",
      sets(0xff));
  for (int cpu = 0; cpu < 8; ++cpu)
    xml += fmt::format(R"(<object type="PU" os_index="{}" {}/>)", cpu, sets(1 << cpu));
  xml += "</object>";
  for (int rank = 0; const auto& [cpus, type] : kinds) {
    xml += fmt::format(R"(<cpukind cpuset="{:#x}" forced_efficiency="{}">)"
                       R"(<info name="CoreType" value="{}"/></cpukind>)",
                       cpus, rank++, type);
  }
  const TemporaryFolder folder;
  WriteFileAtomically(folder.path() / "t.xml", xml + "</topology>");
  const ScopedVariable variable("HWLOC_XMLFILE", folder.path() / "t.xml");
  return ReadTopology();
}

TEST(Placement, FollowsTheRankingOfAnyMakersCoreTypes) {
  const Topology amd = Hybrid({{0xfc, "AMDEfficiency"}, {0x03, "AMDPerformance"}});
  EXPECT_THAT(Plan(amd), HasSubstr("CPUs 0-1,"));
  EXPECT_THAT(Plan(amd, ASK(r.cores = "efficiency")), HasSubstr("CPUs 2-7,"));
  const Topology intel = Hybrid(
      {{0xc0, "IntelLowPower"}, {0x3c, "IntelAtom"}, {0x02, "IntelCore"}, {0x01, "IntelCore"}});
  EXPECT_THAT(Plan(intel), HasSubstr("CPUs 0-1,"));
  EXPECT_THAT(Plan(intel, ASK(r.cores = "efficiency")), HasSubstr("CPUs 2-5,"));
}

TEST(IndexList, ReadsNumactlsForms) {
  const std::vector<int> allowed = {2, 3, 5, 8};
  EXPECT_EQ(SelectIndexes("ALL", allowed, "CPU"), allowed);
  EXPECT_THAT(SelectIndexes(" 8, 2-3,3 ", allowed, "CPU"), ElementsAre(2, 3, 8));
  EXPECT_THAT(SelectIndexes("+1-2", allowed, "CPU"), ElementsAre(3, 5));
  EXPECT_THAT(SelectIndexes("!3", allowed, "CPU"), ElementsAre(2, 5, 8));
  EXPECT_THAT(SelectIndexes("!+0", allowed, "CPU"), ElementsAre(3, 5, 8));
  for (const char* bad :
       {"", "3-2", "2,", "-2", "2-3-5", "two", "4", "+4", "!2-8", "0-2000000000"}) {
    EXPECT_THROW(SelectIndexes(bad, allowed, "CPU"), UsageError) << bad;
  }
}

TEST(IndexList, ReadsWhatItWrites) {
  EXPECT_TRUE(rc::check([] {
    const auto set =
        *rc::gen::nonEmpty(rc::gen::container<std::set<int>>(rc::gen::inRange(0, 200)));
    const std::vector<int> indexes(set.begin(), set.end());
    RC_ASSERT(ParseIndexList(FormatIndexList(indexes)).value() == indexes);
  }));
}

TEST(Cgroup, TakesTheTightestAncestorInVersion2) {
  const TemporaryFolder root;
  const auto write = [&](const char* file, const char* text) {
    WriteFileAtomically(root.path() / file, text);
  };
  write("proc/self/cgroup", "0::/jobs/night\n");
  write("proc/self/mountinfo", "30 20 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  write("sys/fs/cgroup/jobs/night/cpu.max", "max 100000\n");
  EXPECT_EQ(CgroupCpuQuota(root.path()), std::nullopt);
  write("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  write("sys/fs/cgroup/jobs/cpu.stat", "nr_periods 9\nnr_throttled 4\n");
  write("sys/fs/cgroup/jobs/night/memory.max", "1048576\n");
  EXPECT_EQ(CgroupCpuQuota(root.path()), 2.5);
  EXPECT_EQ(CgroupThrottledPeriods(root.path()), 4);
  EXPECT_EQ(CgroupMemoryLimit(root.path()), 1048576);
}

TEST(Memory, IsTheLeastThatMachineNodeAndCgroupLeave) {
  const TemporaryFolder root;
  const auto write = [&](const char* file, const char* text) {
    WriteFileAtomically(root.path() / file, text);
  };
  write("proc/meminfo", "MemTotal: 1024000 kB\nMemAvailable: 102400 kB\n");
  write("sys/devices/system/node/node1/meminfo",
        "Node 1 MemFree:  10240 kB\nNode 1 Active:  999999 kB\nNode 1 Active(file):  40960 kB\n");
  Placement bound;
  bound.nodes = {1};
  EXPECT_EQ(AvailableMemoryMb(bound, root.path()), 100);
  bound.uniform_memory = false;
  EXPECT_EQ(AvailableMemoryMb(bound, root.path()), 50);
  write("proc/self/cgroup", "0::/night\n");
  write("proc/self/mountinfo", "30 20 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  write("sys/fs/cgroup/night/memory.max", "41943040\n");
  write("sys/fs/cgroup/night/memory.current", "31457280\n");
  write("sys/fs/cgroup/night/memory.stat", "anon 20971520\ninactive_file 10485760\n");
  EXPECT_EQ(AvailableMemoryMb(bound, root.path()), 20);
  write("sys/fs/cgroup/night/memory.high", "31457280\n");
  EXPECT_EQ(AvailableMemoryMb(bound, root.path()), 10);
  write("sys/fs/cgroup/night/memory.max", "max\n");
  EXPECT_EQ(AvailableMemoryMb(bound, root.path()), 10);
}

TEST(Cgroup, FindsAContainersOwnGroupInVersion1) {
  const TemporaryFolder root;
  const auto write = [&](const char* file, const char* text) {
    WriteFileAtomically(root.path() / file, text);
  };
  write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/\n");
  write("proc/self/mountinfo",
        "31 20 0:27 /docker/abc /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu,cpuacct\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(CgroupCpuQuota(root.path()), std::nullopt);
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n");
  EXPECT_EQ(CgroupCpuQuota(root.path()), 4);
}

}  // namespace
}  // namespace nightbench
