// What tells of a night that nobody watches: `status`, the finish hook and the locks.

#include "tests/harness/unattended.h"
#include <fmt/format.h>
#include <gmock/gmock.h>
#include "harness/base/clock.h"
#include "harness/unattended/health.h"

namespace nightbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(Unattended, WithoutAScheduleANightIsExpectedEveryDay) {
  EXPECT_EQ(Run("status").status, 3);
  ASSERT_EQ(Nightly().status, 0);
  const auto problems = [&](long hours_later) {
    return ReadHealth(At("results"), StoredTimetables(At("results")), Now() + hours_later * 3600)
        .problems;
  };
  EXPECT_THAT(problems(24), IsEmpty());
  EXPECT_THAT(problems(26), ElementsAre(HasSubstr("overdue")));

  Variable("FAKE_MS") = 600;
  ASSERT_EQ(Nightly().status, 1);
  const Result status = Run("status --json");
  EXPECT_EQ(status.status, 0);
  EXPECT_THAT(status.Kinds(), ElementsAre("regression"));
}

TEST_F(Unattended, TheFinishHookHearsOfEveryEndingOnceTheHostIsFree) {
  config["on_finish"] =
      R"({ flock -n lock echo "$NIGHTBENCH_STATUS $1"; cat; } > told; echo hush >&2; false)";
  const Result result = Nightly();
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.errors, HasSubstr("on_finish command exited with status 1"));
  EXPECT_THAT(ReadFile(At("told")), testing::ContainsRegex("^0 /.*/report.html\n.*convnet"));
  EXPECT_THAT(ReadFile(At("results/nightbench.log")), testing::Not(HasSubstr("hush")));

  Cases(R"([{"models": ["convent"]}])");
  EXPECT_EQ(Nightly().status, 2);
  EXPECT_THAT(ReadFile(At("told")), testing::ContainsRegex("^2 .*did not finish: unknown model"));
}

TEST_F(Unattended, TwoNightsStartedAtOnceDoNotOverlap) {
  Cases(R"([{"models": ["hang"], "backend": "mine", "threads": 1}])");
  Background first = Start("nightly --config c.json");
  ASSERT_TRUE(Eventually([&] { return Requests("run hang") > 0; }));
  Background same = Start("nightly --config c.json");
  Background other = Start("nightly --config c.json --results other");
  const long loads = Requests("load hang");
  for (const Background* waiting : {&same, &other}) {
    EXPECT_TRUE(waiting->Logs(fmt::format("process {},", first.process()))) << waiting->Log();
  }
  EXPECT_THAT(
      Shell("NIGHTBENCH_LOCK_WAIT=0 \"$nb\" sweep convnet --config c.json --threads 1").errors,
      HasSubstr("is held by a night of nightly"));
  EXPECT_EQ(Requests("load hang"), loads);

  WriteFileAtomically(At("release"), "");
  for (Background* night : {&first, &same, &other}) EXPECT_EQ(night->End(), "exited with status 0");
  ExpectSecondNightComparedWithFirst();
}

}  // namespace
}  // namespace nightbench
