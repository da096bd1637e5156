#include "harness/host/host.h"

#include <gmock/gmock.h>

#include "harness/base/files.h"
#include "harness/host/interference.h"
#include "harness/host/probes.h"

namespace nightbench {
namespace {

using testing::Key;

class SavedHost : public testing::Test {
 protected:
  void SetUp() override {
    Write("proc/cpuinfo",
          "model\t: 143\nmodel name\t: Xeon   Gold\nmicrocode\t: 0x2b\nflags\t\t: fma avx2 "
          "amx_bf16\n");
    Write("sys/devices/system/cpu/online", "0-1\n");
    Write("sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", "powersave\n");
    Write("sys/devices/system/cpu/cpu1/cpufreq/scaling_governor", "performance\n");
    Write("sys/devices/system/cpu/intel_pstate/no_turbo", "0\n");
    Write("sys/devices/system/cpu/smt/active", "1\n");
    Write("sys/kernel/mm/transparent_hugepage/enabled", "always madvise [never]\n");
  }
  void Write(const char* file, const char* text) { WriteFileAtomically(root() / file, text); }
  const std::filesystem::path& root() const { return root_.path(); }

 private:
  TemporaryFolder root_;
};

TEST_F(SavedHost, ReadsItsFacts) {
  const Host host = ReadHost(root());
  EXPECT_EQ(HostClass(host), "Xeon Gold x2");
  EXPECT_EQ(host.isa, "avx2 fma amx_bf16");
  EXPECT_EQ(host.governor, "performance,powersave");
  EXPECT_EQ(host.turbo, "on");
  EXPECT_EQ(host.huge_pages, "never");
  EXPECT_TRUE(host.bf16);
}

TEST_F(SavedHost, FingerprintFollowsSettingsButNotNameOrLoad) {
  const std::string before = HostFingerprint(ReadHost(root()));
  Write("proc/sys/kernel/hostname", "node7\n");
  Write("proc/loadavg", "3.50 1.00 1.00 1/99 1234\n");
  EXPECT_EQ(HostFingerprint(ReadHost(root())), before);
  Write("proc/sys/kernel/osrelease", "6.12.1\n");
  EXPECT_NE(HostFingerprint(ReadHost(root())), before);
}

TEST_F(SavedHost, CountsStealOnTheGivenCpusOnly) {
  Write("proc/stat",
        "cpu  9 9 9 9 9 9 9 900\ncpu1 100 0 50 7 0 0 0 200 0 0\ncpu10 1 1 1 1 1 1 1 700 0 0\n");
  EXPECT_THAT(ReadInterference({1}, root()), testing::FieldsAre(2.0, 1.5, 0));
}

TEST(Probes, TimeEachKindOfWork) {
  const Placement placement = PlanPlacement(ReadTopology(), {});
  const auto probes = RunProbes(placement);
  EXPECT_THAT(probes, testing::IsSupersetOf({Key("fma_ns"), Key("stream_ns"), Key("chase_ns")}));
  EXPECT_EQ(probes.contains("barrier_ns"), placement.cpus.size() > 1);
  EXPECT_EQ(PlanPlacement(ReadTopology(), {}).cpus, placement.cpus) << "our own mask changed";
}

}  // namespace
}  // namespace nightbench
