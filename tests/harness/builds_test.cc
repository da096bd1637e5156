// What a build is made of, and running an old one again.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include "tests/harness/program.h"

namespace nightbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(Commands, AnArchivedBuildRunsItsOwnLibraryAfterAnUpgradeInPlace) {
  Variable("FAKE_TRACE") = At("trace");
  EXPECT_EQ(Nightly().Row()["verdict"], "new");
  const Result same = Nightly();
  EXPECT_EQ(same.status, 0);
  EXPECT_EQ(same.errors, "");
  EXPECT_EQ(same.Row()["verdict"], "unchanged");
  EXPECT_EQ(Requests("check convnet"), 1);

  Install("1.2");
  Variable("FAKE_KERNEL") = "ref:any";
  config["build"]["public_env"] = "FAKE_*";
  const Result slower = Nightly();
  EXPECT_EQ(slower.status, 1);
  EXPECT_EQ(Requests("check convnet"), 2);
  EXPECT_EQ(slower.Row()["paired"], true);
  EXPECT_NEAR(slower.Row()["change"], 0.2, 1e-9);
  ASSERT_THAT(slower.Kinds(), ElementsAre("regression"));
  const json explanation = slower.Json()["findings"][0]["explanation"];
  EXPECT_THAT(explanation["differences"].dump(), HasSubstr("file libfake.so"));
  ASSERT_EQ(explanation["operators"].size(), 1);
  EXPECT_EQ(explanation["operators"][0]["name"], "head");
  EXPECT_EQ(explanation["operators"][0]["old_implementation"], "gemm:jit");
  EXPECT_EQ(explanation["operators"][0]["reference_kernel"], true);

  EXPECT_THAT(Run("compare previous last --json").Kinds(), ElementsAre("regression"));
  const json backwards = Run("compare last previous --json").Row();
  EXPECT_EQ(backwards["verdict"], "faster");
  EXPECT_NEAR(backwards["change"], 1 / 1.2 - 1, 1e-9);
  const std::string first = same.Json()["night"]["id"];
  EXPECT_EQ(Run("ab convnet --config c.json --json --old " + first).Json()["verdict"], "slower");
  EXPECT_EQ(Nightly().status, 0);
  EXPECT_EQ(Nightly("--fail-on open").status, 1);

  fs::remove_all(At("install"));
  const Result replay = Run("repro F1");
  EXPECT_EQ(replay.status, 1);
  EXPECT_THAT(replay.output, HasSubstr("F1 reproduces"));
  EXPECT_EQ(Run("accept F1 --reason ''").status, 2);
  EXPECT_EQ(Run("accept F1 --reason 'worth it'").status, 0);
  Install("1.2");
  EXPECT_THAT(Nightly("--fail-on open").Kinds(), IsEmpty());
}

TEST_F(Commands, APreloadedLibraryIsArchivedAndAWrongPathFails) {
  Install("1.2", "dated");
  Variable("LD_PRELOAD") = "dated/library_1.0/libfake.so";
  EXPECT_EQ(Nightly().Row()["latency_ms"], 600);
  fs::remove_all(At("dated"));
  EXPECT_THAT(Nightly().Row()["reason"], HasSubstr("which did not load"));
  config["build"].erase("env");
  const json row = Nightly().Row();
  EXPECT_EQ(row["verdict"], "faster");
  EXPECT_EQ(row["paired"], true);
}

TEST_F(Commands, PruningKeepsTheAnchorAndTheLastBuild) {
  config["keep_builds"] = 1;
  std::vector<std::string> builds;
  for (const char* revision : {"a", "b", "c", "c"}) {
    config["build"]["revision"] = revision;
    builds.push_back(Nightly().Row()["build"]);
  }
  EXPECT_TRUE(fs::exists(At("results/builds") / builds[0] / "worker"));
  EXPECT_FALSE(fs::exists(At("results/builds") / builds[1]));
  EXPECT_TRUE(fs::exists(At("results/builds") / builds[2] / "worker"));
}

TEST_F(Commands, ALibraryThatWasAskedForLoadsOrTheRowFails) {
  const auto reason = [&](const char* name, const std::string& value) {
    config["build"]["env"] = {{name, value}};
    const Result result = Run("run convnet --config c.json --json");
    return result.status == 2 ? result.errors : result.Json()["reason"].dump();
  };
  EXPECT_THAT(reason("LD_PRELOAD", "libabsent.so"), HasSubstr("did not load"));
  EXPECT_EQ(reason("LD_PRELOAD", "libm.so.6"), "null");
  EXPECT_THAT(reason("LD_LIBRARY_PATH", kFakes / "library_1.2"),
              HasSubstr("in LD_PRELOAD instead"));
  EXPECT_EQ(reason("LD_LIBRARY_PATH", kFakes / "library_1.0"), "null");
  EXPECT_THAT(reason("LD_LIBRARY_PATH", "absent"), HasSubstr("there is no folder"));
  EXPECT_THAT(reason("PYTHONPATH", "absent"), HasSubstr("there is no folder"));
}

TEST_F(Commands, TheUsersOwnFilesInTheResultsFolderStay) {
  const std::vector<std::string> files = {"builds/v1/mine", "builds/0123456789abcdef/mine",
                                          "builds/objects/mine.o", "index.html"};
  for (const std::string& file : files) WriteFileAtomically(At(file), "mine");
  for (int night = 0; night < 2; ++night) EXPECT_EQ(Nightly("--results .").status, 0);
  for (const std::string& file : files) EXPECT_EQ(ReadFile(At(file)), "mine");
}

}  // namespace
}  // namespace nightbench
