#include "harness/host/host.h"

#include <gmock/gmock.h>

#include "harness/base/files.h"
#include "harness/host/checkup.h"
#include "harness/host/interference.h"
#include "harness/host/lock.h"
#include "harness/host/probes.h"
#include "tests/harness/system_support.h"

namespace nightbench {
namespace {

using testing::HasSubstr;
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

TEST_F(SavedHost, CheckupWarnsOfEachFaultWithAFix) {
  const auto warnings = [](const Host& host, double busy_cpus) {
    std::vector<std::string> names;
    for (const Checkup& checkup : CheckHost(host, busy_cpus)) {
      EXPECT_EQ(checkup.fix.empty(), checkup.state == Checkup::State::kGood) << checkup.name;
      if (checkup.state == Checkup::State::kWarning) names.push_back(checkup.name);
    }
    return names;
  };
  Host host = ReadHost(root());
  host.quota = 2;
  EXPECT_THAT(warnings(host, 1),
              testing::ElementsAre("governor", "turbo", "smt", "huge_pages", "quota", "load"));
  host.governor = "performance";
  host.turbo = host.smt = "off";
  host.huge_pages = "madvise";
  host.quota.reset();
  EXPECT_THAT(warnings(host, 0), testing::IsEmpty());
}

TEST(Lock, NamesItsHolderAndKeepsOthersOut) {
  const TemporaryFolder folder;
  const ScopedVariable impatient("NIGHTBENCH_LOCK_WAIT", "0");
  const auto path = folder.path() / "lock";
  {
    const Lock lock(path, "sweep of T5Small");
    EXPECT_THAT([&] { Lock(path, "another"); },
                testing::ThrowsMessage<HarnessError>(HasSubstr("held by sweep of T5Small (user")));
  }
  EXPECT_EQ(Lock::Holder(path), std::nullopt);
}

TEST(Lock, DoesNotWriteThroughALink) {
  const TemporaryFolder folder;
  WriteFileAtomically(folder.path() / "precious", "kept");
  std::filesystem::create_symlink("precious", folder.path() / "lock");
  EXPECT_THROW(Lock(folder.path() / "lock", "a night"), HarnessError);
  EXPECT_EQ(ReadFile(folder.path() / "precious"), "kept");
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
