// A night that is killed, stopped or out of disk loses nothing.

#include <SQLiteCpp/Database.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <signal.h>
#include <random>
#include "tests/harness/unattended.h"

namespace nightbench {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::SizeIs;

TEST_F(Unattended, ANightSurvivesAHundredSigkills) {
  Cases(R"([{"models": ["convnet"], "threads": 1, "batch": [1, 2, 3], "baseline": "none"}])");
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests must repeat.
  std::map<std::string, double> stored;
  for (int kills = 0; kills < 100;) {
    // Each night has a new build, so that kills also land in archiving and pairing.
    config["build"]["revision"] = FinishedNights();
    Background night = Start("nightly --config c.json");
    // The moment is a random amount of the workers' progress, and then a random time.
    const size_t progress = fs::file_size(At("trace")) + (random() % 5 == 0 ? 0 : random() % 800);
    while (fs::file_size(At("trace")) < progress && !night.EndsWithin(Seconds(0.001))) {
    }
    night.EndsWithin(std::chrono::microseconds(random() % 20'000));
    const std::string end = night.End(SIGKILL);
    if (end != "exited with status 0") {
      ASSERT_EQ(end, "was killed by SIGKILL") << night.Log();
      ++kills;
    }
    ASSERT_TRUE(Eventually([&] { return NoProcessRunsInTheFolder(); }));
    if (Nights().empty()) continue;
    SQLite::Database database(History::FileIn(At("results")), SQLite::OPEN_READWRITE);
    ASSERT_EQ(database.execAndGet("PRAGMA integrity_check").getString(), "ok");
    const Night last = Nights().back();
    for (const Row& row : Rows(last)) {
      ASSERT_EQ(stored.emplace(last.id + row.key, row.elapsed_s).first->second, row.elapsed_s)
          << row.key << " was measured again";
    }
  }
  config["build"]["revision"] = FinishedNights();
  ASSERT_EQ(Nightly().status, 0);
  EXPECT_GE(Nights().size(), 2);
  fmt::print("100 kills over {} nights\n", Nights().size());
  for (const Night& night : Nights()) {
    EXPECT_EQ(night.state, NightState::kComplete) << night.id;
    EXPECT_THAT(Rows(night),
                testing::AllOf(SizeIs(3), Each(testing::Field(&Row::status, Status::kPass))));
    EXPECT_TRUE(fs::exists(At("results") / night.id / "rows.csv"));
  }
}

TEST_F(Unattended, AFullDiskExitsThreeAndLosesNothing) {
  if (!CanMount()) GTEST_SKIP() << "needs root, to mount a small disk";
  WriteFileAtomically(At("fill.sh"), R"(
    mkdir disk && mount -t tmpfs -o size=48m none disk || exit 99
    night() { "$nb" nightly --config c.json --results disk/results > /dev/null; }
    night || exit 98
    for free in 0 4 8 16 32; do
      cat /dev/zero > disk/filler 2> /dev/null
      truncate -s "-${free}K" disk/filler
      night 2> errors
      echo $? $(tail -n 1 errors)
      rm disk/filler
    done
    night && cp -r disk/results results)");
  const Result result = Shell("unshare --mount sh fill.sh");
  ASSERT_EQ(result.status, 0) << result.errors;
  const auto lines = Split(Trim(result.output), '\n');
  EXPECT_THAT(lines, SizeIs(5));
  for (const std::string_view line : lines) {
    EXPECT_THAT(std::string(line), testing::ContainsRegex("^3 .*(disk is full|No space left)"));
  }
  ExpectSecondNightComparedWithFirst();
}

TEST_F(Commands, SigtermLeavesTheNightResumableAndADeadlineEndsAHang) {
  Variable("FAKE_TRACE") = At("trace");
  Variable("FAKE_RELEASE") = At("release");
  Cases(R"([{"backend": "mine", "threads": 1, "batch": [1, 2, 3, 4, 5, 6, 7, 8], "models": "early"},
            {"backend": "mine", "threads": 1, "models": "hang"}])");
  const Result stopped = Shell(R"("$nb" nightly --config c.json &
      until grep -qs 'run hang' trace; do kill -0 $! || break; sleep 0.05; done; kill $!; wait $!)");
  EXPECT_EQ(stopped.status, 3);
  const long loads = Requests("load early");

  const Result late = Nightly("--deadline 2");
  EXPECT_THAT(late.errors, HasSubstr("resuming"));
  EXPECT_EQ(Requests("load early"), loads + 1);  // One, to prove that the build is the same.
  EXPECT_EQ(late.status, 3);
  EXPECT_EQ(late.Row(7)["status"], "pass");
  EXPECT_EQ(late.Row(8)["status"], "skipped");

  WriteFileAtomically(At("release"), "");
  const Result next = Nightly();
  EXPECT_EQ(next.status, 0);
  EXPECT_EQ(next.Row(8)["verdict"], "new");
}

TEST_F(Commands, AHistoryThatCannotGrowOrIsNotOneIsLeftWhole) {
  Nightly();
  config["build"]["revision"] = "next";
  // In blocks of 512 bytes. A write past the limit fails, as on a full disk.
  const Result full =
      Shell(fmt::format("(trap '' XFSZ; ulimit -f {}; \"$nb\" nightly --config c.json)",
                        fs::file_size(At("results/history.sqlite")) / 512));
  EXPECT_EQ(full.status, 3);
  EXPECT_THAT(full.errors, HasSubstr("history.sqlite"));
  EXPECT_EQ(Nightly().Row()["verdict"], "unchanged");

  const std::string text(4096, 'x');
  WriteFileAtomically(At("results/history.sqlite"), text);
  EXPECT_THAT(Nightly().errors, HasSubstr("not a database"));
  EXPECT_EQ(ReadFile(At("results/history.sqlite")), text);
}

}  // namespace
}  // namespace nightbench
