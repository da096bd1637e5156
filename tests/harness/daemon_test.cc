// The daemon: its schedule, its signals and its catching up.

#include <gmock/gmock.h>
#include <signal.h>
#include "harness/process/procfs.h"
#include "harness/unattended/timetable.h"
#include "tests/harness/unattended.h"

namespace nightbench {
namespace {

using testing::HasSubstr;
using testing::SizeIs;

TEST_F(Unattended, TheDaemonRunsItsNightsAndOutlivesABadConfig) {
  config["schedule"] = "every 2s";
  Background daemon = Start("daemon --config c.json");
  ASSERT_TRUE(daemon.Logs("next: nightly")) << daemon.Log();
  EXPECT_THAT(Run("daemon --config c.json").errors, HasSubstr("already run by the daemon"));
  WriteFileAtomically(At("c.json"), "{ broken");
  kill(daemon.process(), SIGHUP);
  ASSERT_TRUE(daemon.Logs("keeping the old configs")) << daemon.Log();
  const long before = FinishedNights();
  ASSERT_TRUE(Eventually([&] { return FinishedNights() >= before + 2; })) << daemon.Log();
  ExpectSecondNightComparedWithFirst();

  config["suite"] = "weekly";
  config["schedule"] = "every 8000h";
  SaveConfig();
  kill(daemon.process(), SIGHUP);
  ASSERT_TRUE(daemon.Logs("next: weekly")) << daemon.Log();
  const auto status = [&](const char* field) {
    return KernelCounter(ReadKernelFile(ProcessFolder(daemon.process()) / "status"), field);
  };
  ASSERT_TRUE(Eventually([&] { return ThreadState(ProcessFolder(daemon.process())) == 'S'; }));
  const long wakings = status("voluntary_ctxt_switches");
  SleepFor(Seconds(1.5));
  EXPECT_LE(status("voluntary_ctxt_switches") - wakings, 1);
#ifndef __SANITIZE_ADDRESS__
  EXPECT_LT(status("VmRSS"), 30 * 1024);
#endif
  EXPECT_EQ(daemon.End(SIGTERM), "exited with status 0");
}

TEST_F(Unattended, TheDaemonCatchesUpOnceAfterDowntime) {
  config["schedule"] = "every 8000h";
  Timetable long_ago = {"nightly", {Schedule("every 8000h")}, 1, /*since=*/1};
  Store(long_ago, At("results"));
  const Result overdue = Run("status");
  EXPECT_EQ(overdue.status, 3);
  EXPECT_THAT(overdue.output, HasSubstr("nightly is overdue since 19"));

  Background daemon = Start("daemon --config c.json");
  ASSERT_TRUE(daemon.Logs("next: nightly")) << daemon.Log();
  EXPECT_THAT(Nights(), SizeIs(1));
  EXPECT_EQ(Run("status").status, 0);
}

TEST_F(Unattended, SigtermStopsTheDaemonsWorkersAndTheNextStartResumes) {
  config["schedule"] = "every 1s";
  Cases(R"([{"models": ["hang"], "backend": "mine", "threads": 1}])");
  Background first = Start("daemon --config c.json");
  ASSERT_TRUE(Eventually([&] { return Requests("run hang") > 0; })) << first.Log();
  EXPECT_THAT(Run("status").output, HasSubstr("Running: a night of nightly"));
  EXPECT_EQ(first.End(SIGTERM), "exited with status 0");
  EXPECT_TRUE(NoProcessRunsInTheFolder());
  EXPECT_THAT(Run("status").output, HasSubstr("did not finish"));

  WriteFileAtomically(At("release"), "");
  config["schedule"] = "every 8000h";
  Background second = Start("daemon --config c.json");
  ASSERT_TRUE(second.Logs("next: nightly")) << second.Log();
  EXPECT_THAT(Nights(), SizeIs(1));
  EXPECT_EQ(FinishedNights(), 1);
}

}  // namespace
}  // namespace nightbench
