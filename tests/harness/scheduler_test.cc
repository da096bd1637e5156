// The shipped files for cron and systemd.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include "tests/harness/unattended.h"

namespace nightbench {
namespace {

using testing::HasSubstr;

TEST_F(Unattended, ARealCronRunsTwoNightsWithTheShippedLine) {
  if (!fs::exists("/usr/sbin/cron") || !CanMount()) GTEST_SKIP() << "needs cron, and root";
  fs::permissions(folder.path(), fs::perms::all);
  fs::permissions(At("trace"), fs::perms::all);
  // An ordinary user cannot reach a checkout in root's home.
  const bool reachable = Shell("/usr/sbin/runuser -u nobody -- \"$nb\" --version").status == 0;
  const std::string shipped = ReadFile(NIGHTBENCH_SOURCE_DIR "/configs/cron/crontab");
  const std::string job = fmt::format("{} {}{}", reachable ? "nobody" : "root", NIGHTBENCH_BIN_DIR,
                                      Trim(shipped.substr(shipped.find("/nightbench nightly"))));
  WriteFileAtomically(
      At("crontab"),
      fmt::format("MAILTO=\"\"\nHOME={0}\nNIGHTBENCH_LOCK={1}\n@reboot {2}\n* * * * * {2}\n",
                  folder.path().string(), At("lock").string(), job));
  config["results"] = At("results");
  config["build"]["worker"] = At("install/nightbench-worker");
  config["on_finish"] = "id -un >> ../finished";
  WriteFileAtomically(At("nightbench/nightly.json"), config.dump());

  const Result result = Shell(ShellJoin(
      {"unshare", "--mount", kHelpers + "/with_cron.sh", folder.path(), "timeout", "150", "sh",
       "-c", "until [ \"$(cat finished 2>&- | wc -l)\" -ge 2 ]; do sleep 0.5; done"}));
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(ReadFile(At("finished")), HasSubstr(reachable ? "nobody" : "root"));
  ExpectSecondNightComparedWithFirst();
}

TEST_F(Unattended, TheShippedUnitsPassSystemdsCheck) {
  if (Shell("command -v systemd-analyze").status != 0) GTEST_SKIP() << "needs systemd-analyze";
  fs::copy(NIGHTBENCH_SOURCE_DIR "/configs/systemd", At("units"));
  const Result result = Shell(
      R"(sed -i "s|/usr/local/bin/nightbench|\"$nb\"|" units/* && systemd-analyze verify units/*)");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.errors, testing::Not(HasSubstr("nightbench")));
}

}  // namespace
}  // namespace nightbench
