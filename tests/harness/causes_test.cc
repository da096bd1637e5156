// What a finding is blamed on, and which checks count.

#include <gmock/gmock.h>

#include "harness/records/differences.h"
#include "tests/harness/program.h"

namespace nightbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(Commands, RowsThatLostAlikeToDifferentCausesGetAFindingEach) {
  config["backends"]["yours"] = config["backends"]["mine"];
  Cases(R"([{"models": ["net1", "net2"], "backend": ["mine", "yours"], "threads": 1}])");
  Nightly();
  config["build"]["revision"] = "next";
  config["backends"]["mine"]["env"]["FAKE_MS"] = 550;
  config["backends"]["yours"]["env"]["NIGHTBENCH_EXTRA_WORK"] = 0.1;
  const Result night = Nightly();
  ASSERT_THAT(night.Kinds(), ElementsAre("regression", "regression"));
  EXPECT_EQ(night.Json()["findings"][0]["items"].size(), 2);
}

TEST_F(Commands, CompareShowsTheChangeBetweenTheNightsThatWereNamed) {
  const UnseenFile service("1");
  Variable("FAKE_FACTORS") = service.path();
  config["cases"][0]["baseline"] = "none";
  const std::string first = Nightly().Json()["night"]["id"];
  service.Write("100");  // More than the real probes could ever blame on the host.
  const json loss = Nightly().Json()["findings"].back();
  EXPECT_THAT(loss["summary"], HasSubstr("with no known cause"));
  const std::string repro = "repro " + loss["id"].get<std::string>();
  Nightly();
  const json row = Run("compare --json " + first + " last").Row();
  EXPECT_NEAR(row["change"], 99, 1e-6);
  EXPECT_EQ(row["verdict"], "slower");
  EXPECT_THAT(Run(repro).output, HasSubstr(" reproduces"));
  service.Write("1");
  EXPECT_THAT(Run(repro).output, HasSubstr(" did not reproduce"));
}

TEST_F(Commands, ACheckThatStartsToFailFailsTheRowOfAnUnchangedBuild) {
  const UnseenFile passed("true");
  config["backends"]["bench"]["command"] = {
      "sh", "-c", R"sh(echo "{\"latency_ms\": 10, \"passed\": $(cat $0)}")sh", passed.path()};
  Cases(R"([{"models": "m", "backend": ["mine", "bench"], "threads": 1}])");
  const Result first = Nightly();
  ASSERT_EQ(first.status, 0) << first.errors;
  passed.Write("false");
  WriteFileAtomically(At("wrong"), "");
  EXPECT_THAT(Nightly().Each("rows", "status"), ElementsAre("fail_accuracy", "fail_accuracy"));
}

TEST_F(Commands, OneFailedCheckOutweighsTheWorkersSummary) {
  Variable("FAKE_FAULT") = "partly_wrong";
  EXPECT_EQ(Nightly().Row()["status"], "fail_accuracy");
}

TEST(Differences, AnUpgradedPackageIsOneLine) {
  FileHashes before = {{"/app/model.bin", "1"}}, after = {{"/app/model.bin", "2"}};
  for (int i = 0; i < 300; ++i) {
    const std::string path = fmt::format("/env/lib/site-packages/torch/part{}/__init__.py", i);
    before[path] = fmt::format("old{}", i);
    after[path] = fmt::format("new{}", i);
  }
  EXPECT_THAT(Differences(MakeBuild({}, before), MakeBuild({}, after)),
              ElementsAre("file /app/model.bin: 1 -> 2", "files in the package torch: 300 differ"));
}

}  // namespace
}  // namespace nightbench
