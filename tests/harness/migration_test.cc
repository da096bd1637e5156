// A results folder that the first release wrote; version1/make.sh says how.

#include <SQLiteCpp/Database.h>
#include <gmock/gmock.h>

#include "harness/findings/unexplained.h"
#include "tests/harness/program.h"

namespace nightbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Version1 : public Commands {
 protected:
  void SetUp() override {
    ASSERT_EQ(Shell(NIGHTBENCH_CMAKE " -E tar xf " NIGHTBENCH_SOURCE_DIR
                                     "/tests/harness/version1/project.tar.xz")
                  .status,
              0);
  }
};

TEST_F(Version1, IsReadWholeAndLeftAsItIs) {
  const std::string before = ReadFile(At("results/history.sqlite"));
  const json nights = Run("history accepted --json").Json()["rows"][0]["nights"];
  ASSERT_EQ(nights.size(), 2);
  EXPECT_EQ(nights[1]["latency"], 200);
  EXPECT_GT(nights[1]["memory"], 0);
  EXPECT_THAT(Run("compare previous last --json").Each("rows", "verdict"),
              testing::UnorderedElementsAre("slower", "slower", "unchanged"));
  EXPECT_EQ(ReadFile(At("results/history.sqlite")), before);
}

TEST_F(Version1, ItsFiguresAloneRaiseNoLossOfUnknownCause) {
  Row row;
  row.host = "here";
  row.calls = 40;
  row[Metric::kMemory] = 200;
  row.metrics[Metric::kMemory] = {.old_value = 200,
                                  .new_value = 200,
                                  .change = 0,
                                  .interval = {},
                                  .verdict = Verdict::kUnchanged,
                                  .against = {"night", "build", "here", "", 100}};
  row.metrics[Metric::kTail].against.build = "build";
  MarkUnexplainedLosses({&row, 1}, 0);
  EXPECT_EQ(row.metrics[Metric::kMemory].verdict, Verdict::kUnchanged);
  row.metrics[Metric::kTail].against.value = 1;
  MarkUnexplainedLosses({&row, 1}, 0);
  EXPECT_EQ(row.metrics[Metric::kMemory].verdict, Verdict::kSlower);
}

TEST_F(Version1, GoesOnPairedWithItsArchivedWorkers) {
#ifndef __x86_64__
  GTEST_SKIP() << "its workers are x86-64 programs";
#endif
  EXPECT_THAT(Run("repro F1").output, HasSubstr("F1 reproduces"));
  fs::copy(At("install"), folder.path(), fs::copy_options::recursive);
  fs::rename(At("nightbench-worker"), At("worker"));
  config = json::parse(ReadFile(At("nightly.json")));
  Variable("FAKE_MS") = 120;
  Variable("FAKE_FAULT") = "minimal";
  const Result night = Nightly();
  for (const json document = night.Json(); const json& row : document["rows"])
    EXPECT_EQ(row["paired"], true) << row["notes"];
  EXPECT_THAT(night.Each("rows", "verdict"), ElementsAre("unchanged", "faster", "slower"));
  EXPECT_EQ(night.Row(2)["key"], "ranker.onnx mine fp32 static t1 b1");
  EXPECT_THAT(night.Kinds(), testing::Not(testing::Contains("missing")));
  EXPECT_EQ(Run("history ranker --json").Json()["rows"][0]["nights"].size(), 3);
  EXPECT_THAT(Run("accept F2 --reason again").errors, HasSubstr("its state is accepted"));
  EXPECT_THAT(night.Each("findings", "id"), testing::Contains("F1"));

  Variable("FAKE_MS") = 100;
  EXPECT_THAT(Nightly().Json()["findings"].dump(), HasSubstr("F1 (regression) is fixed"));
  EXPECT_EQ(Run("report --all").status, 0);
}

TEST_F(Version1, IsRebuiltFromItsNightsFiles) {
  const std::string before = Run("history accepted --json").output;
  WriteFileAtomically(At("results/history.sqlite"), "");
  EXPECT_EQ(Run("rebuild").status, 0);
  EXPECT_EQ(Run("history accepted --json").output, before);
  EXPECT_THAT(Run("status --json").Each("findings", "id"), testing::Contains("F1"));
}

TEST_F(Version1, ShowsNoStoredValueAgainAndIsScrubbedOfThem) {
  // As that release would have stored a secret that it took for a setting.
  SQLite::Database(At("results/history.sqlite"), SQLite::OPEN_READWRITE).exec(R"(
    UPDATE builds SET data = json_set(data, '$.program.environment.ARGS', '--key zqz-leaked-zqz');
    UPDATE findings SET data = json_set(data, '$.explanation.differences[#]',
                                        'variable ARGS: (none) -> --key zqz-leaked-zqz');
    UPDATE rows SET data = json_set(data, '$.notes[#]', 'it printed zqz-leaked-zqz'))");
  Shell(
      "for night in results/2*; do mkdir -p $night/logs; echo zqz-leaked-zqz > $night/logs/a.log; "
      "done");
  EXPECT_THAT(Run("status --json").output, HasSubstr("variable ARGS: (none) -> (private)"));
  EXPECT_THAT(Run("repro F1 --json").output, testing::Not(HasSubstr("zqz")));
  Run("report --all");

  EXPECT_THAT(Run("scrub").output, HasSubstr("Removed the values of ARGS"));
  EXPECT_EQ(Shell("grep -ral zqz results").output, "");
  EXPECT_NE(Shell("grep -ral zqz $XDG_STATE_HOME").output, "");
  EXPECT_EQ(Run("history accepted --json").Json()["rows"][0]["nights"].size(), 2);
#ifdef __x86_64__
  EXPECT_THAT(Run("repro F1").output, HasSubstr("F1 reproduces"));
#endif
}

}  // namespace
}  // namespace nightbench
