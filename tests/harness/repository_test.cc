// Nights and searches on real git repositories.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include "tests/harness/program.h"

namespace nightbench {
namespace {

using testing::HasSubstr;

// Its benchmark prints made-up figures, so no test depends on a real timing.
class Repositories : public Commands {
 protected:
  Repositories() {
    Shell("git init -q -b main repository");
    config = json::parse(R"({
        "build": {"git": {"repository": "repository", "command": "echo built >> $BUILDS; . ./make"}},
        "backends": {"mine": {"command": ["./bench", "{model}", "--threads={threads}"]}},
        "cases": [{"models": ["m"], "backend": "mine", "threads": 1}]})");
  }

  void Commit(const std::string& title, int milliseconds, const std::string& more = "") const {
    WriteFileAtomically(At("repository/make"), fmt::format(R"(cat > bench <<'END'
#!/bin/sh
[ "$*" = "m --threads=1" ] && echo '{{"latency_ms": {}, "passed": {}}}'
END
chmod +x bench; {})",
                                                           milliseconds, title != "wrong", more));
    ASSERT_EQ(
        Shell(fmt::format("cd repository; git add .; git -c user.name=test -c user.email= commit "
                          "-q --allow-empty -m '{0}'; git tag -f '{0}'; cd ..",
                          title))
            .status,
        0);
  }

  Result RunOnRepository(const std::string& arguments) const {
    return Shell("BUILDS=$PWD/builds MY_TOKEN=hunter22 GIT_DIR=$PWD/repository/.git \"$nb\" " +
                 arguments + " --config c.json");
  }
  Result Nightly() const { return RunOnRepository("nightly --json"); }
  long Builds() const { return std::ranges::count(ReadFile(At("builds")), '\n'); }
};

TEST_F(Repositories, TwoNightsEndInAFindingThatNamesTheCommit) {
  config["bisect_s"] = 600;
  Commit("first", 100);
  ASSERT_EQ(Nightly().status, 0);
  ASSERT_EQ(Nightly().status, 0);
  EXPECT_EQ(Builds(), 1);

  Commit("harmless", 100);
  Commit("guilty", 108);
  Commit("broken", 108, "false");
  Commit("last", 108);
  WriteFileAtomically(At("repository/make"), "work in progress");
  const std::string listing = "find repository -type f -exec cksum {} + | sort";
  const std::string before = Shell(listing).output;
  const Result night = Nightly();
  EXPECT_EQ(night.status, 1) << night.errors;
  EXPECT_EQ(night.Row()["paired"], true);
  const json bisection = night.Json()["findings"].back()["bisection"];
  ASSERT_EQ(bisection["culprits"].size(), 1) << bisection;
  EXPECT_EQ(bisection["culprits"][0]["title"], "guilty");
  EXPECT_NEAR(bisection["culprits"][0]["effect"]["change"].get<double>(), 0.08, 1e-6);
  EXPECT_EQ(Shell(listing).output, before);
  const std::string id = night.Row()["night"];
  EXPECT_EQ(
      json::parse(ReadFile(At("results/" + id + "/night.json")))["findings"].back()["bisection"],
      bisection);

  const long builds = Builds();
  EXPECT_THAT(RunOnRepository("bisect " + night.Each("findings", "id").back()).output,
              HasSubstr("(guilty): latency +8.0%"));
  EXPECT_THAT(RunOnRepository("nightly").output, HasSubstr("(guilty): latency +8.0%"));
  EXPECT_EQ(Builds(), builds);
  EXPECT_EQ(RunOnRepository("ab m --backend mine --threads 1 --old git:harmless --json")
                .Json()["verdict"],
            "slower");
}

TEST_F(Repositories, AFailedBuildIsAFindingWithItsLog) {
  config["bisect_s"] = 600;
  Commit("first", 100);
  Nightly();
  Commit("breaks", 100, "echo no such header $MY_TOKEN >&2; exit 4");
  Commit("later", 100, "echo no such header $MY_TOKEN >&2; exit 4");
  const Result night = Nightly();
  EXPECT_EQ(night.status, 1) << night.errors;
  EXPECT_EQ(night.Kinds().back(), "failure");  // A note on the host may come first.
  EXPECT_THAT(night.Row()["reason"].get<std::string>(), HasSubstr("no such header $MY_TOKEN"));
  EXPECT_EQ(night.Json()["findings"].back()["bisection"]["culprits"][0]["title"], "breaks");
  EXPECT_EQ(Shell("grep -r hunter22 results").status, 1);
  const std::string id = night.Json()["findings"].back()["id"];
  EXPECT_THAT(RunOnRepository("repro " + id).errors, HasSubstr("has no build to run"));

  Commit("mends", 100);
  EXPECT_THAT(Nightly().Kinds(), testing::Contains("fixed"));
}

TEST_F(Repositories, BisectFindsAWrongAnswerAndChecksItsEnds) {
  Commit("first", 100);
  Commit("second", 100);
  Commit("wrong", 50);
  const std::string bisect = "bisect m --backend mine --threads 1 ";
  EXPECT_THAT(RunOnRepository(bisect + "--good first").output,
              HasSubstr("(wrong): begins fail_accuracy"));
  EXPECT_THAT(RunOnRepository(bisect + "--good first --bad second").output,
              HasSubstr("does not reproduce"));
  EXPECT_THAT(RunOnRepository(bisect + "--good second --bad first").errors,
              HasSubstr("does not come before"));
  EXPECT_THAT(RunOnRepository(bisect + "--good=--all").errors, HasSubstr("has a commit '--all'"));
  EXPECT_EQ(RunOnRepository(bisect + "--good first --deadline 1e-9").status, 3);

  config["build"]["env"]["LD_PRELOAD"] = "{tree}/libabsent.so";
  EXPECT_THAT(Nightly().Row()["reason"].get<std::string>(),
              HasSubstr("was built, but there is no"));
  config["build"]["git"]["branch"] = "absent";
  const Result night = Nightly();
  EXPECT_EQ(night.status, 3);
  EXPECT_THAT(night.errors, HasSubstr("cannot fetch absent"));
}

TEST_F(Repositories, ALocalRepositoryHasItsRelativeSubmodule) {
  ASSERT_EQ(Shell("git init -q part; touch part/header; git -C part add .\n"
                  "git -C part -c user.name=test -c user.email= commit -q -m part\n"
                  "git -C repository -c protocol.file.allow=always submodule -q add ../part")
                .status,
            0);
  Commit("first", 100, "test -e part/header");
  const json row = Nightly().Row();
  EXPECT_EQ(row["status"], "pass") << row["reason"];
}

TEST_F(Repositories, AnotherUsersRepositorySaysWhatToSet) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can give a folder away";
  Commit("first", 100);
  Shell("chown -R 65534 repository");
  const auto night = [&] {
    return Shell("HOME=$PWD BUILDS=/dev/null \"$nb\" nightly --config c.json");
  };
  const Result refused = night();
  if (refused.status == 0) GTEST_SKIP() << "this git fetches from any user's repository";
  const size_t advice = refused.errors.rfind("git config --global");
  ASSERT_NE(advice, std::string::npos) << refused.errors;
  Shell("HOME=$PWD " + refused.errors.substr(advice));
  EXPECT_EQ(night().status, 0);
}

}  // namespace
}  // namespace nightbench
