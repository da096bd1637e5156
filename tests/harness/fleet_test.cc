// A night in parts, by hand and on a real Slurm.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include "harness/fleet/parts.h"
#include "tests/harness/unattended.h"

namespace nightbench {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

TEST(Balance, DealsTheLongestFirst) {
  EXPECT_THAT(Balance(std::vector<double>{1, 9, 4, 4}, 2), ElementsAre(1, 0, 1, 1));
  EXPECT_THAT(Balance(std::vector<double>{0, 0, 0}, 4), ElementsAre(0, 1, 2));
}

class Fleet : public Unattended {
 protected:
  Fleet() { Cases(R"([{"models": ["convnet", "Seq2Seq"], "threads": 1, "batch": [1, 2, 3]}])"); }

  Result Part(int id, int total = 3) const {
    return Nightly(fmt::format("--total-partitions {} --partition-id {}", total, id));
  }
  Result Merge() const { return Run("merge --config c.json --json"); }

  static bool HasSlurm() {
    return fs::exists("/usr/sbin/slurmctld") && fs::exists("/usr/sbin/munged");
  }

  // `await_hang` waits until the part that holds the model "hang" is stuck in it.
  Result OnSlurm(const std::string& script) const {
    WriteFileAtomically(At("script.sh"), R"(
      await_hang() { until grep -q 'run hang' trace; do sleep 0.1; done; : > trace; }
      cancel_running() { scancel $(squeue --noheader --states=running --format=%i); }
    )" + script);
    std::vector<std::string> command = {kHelpers + "/with_slurm.sh", At("slurm")};
    {
      const std::array listeners = {Descriptor(socket(AF_INET, SOCK_STREAM, 0)),
                                    Descriptor(socket(AF_INET, SOCK_STREAM, 0))};
      for (const Descriptor& listener : listeners)
        command.push_back(std::to_string(BindFreePort(listener)));
    }
    return Shell(ShellJoin(command) + " timeout 200 sh script.sh");
  }

  static int BindFreePort(const Descriptor& listener) {
    sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size);
    return ntohs(address.sin_port);
  }
};

TEST_F(Fleet, PartsMergeIntoOneNightThatTheNextIsPairedWith) {
  for (const int id : {2, 0, 1})
    EXPECT_THAT(Part(id).Each("rows", "status"), ElementsAre("pass", "pass"));
  EXPECT_FALSE(fs::exists(History::FileIn(At("results"))));
  const long loads = Requests("load convnet") + Requests("load Seq2Seq");
  EXPECT_EQ(Part(0).status, 0);
  EXPECT_LE(Requests("load convnet") + Requests("load Seq2Seq") - loads, 2) << "it measured again";
  EXPECT_EQ(Part(0, 4).status, 2);
  EXPECT_EQ(Part(3).status, 2);
  const Result first = Merge();
  EXPECT_EQ(first.status, 0) << first.errors;
  EXPECT_THAT(first.Each("rows", "verdict"), testing::AllOf(SizeIs(6), Each("new")));
  EXPECT_EQ(Merge().status, 3);

  Install("1.2");
  for (const int id : {0, 1, 2}) Part(id);
  // Another suite's night takes the number that the parts had given theirs.
  WriteFileAtomically(At("other.json"),
                      json{{"suite", "other"},
                           {"backends", config["backends"]},
                           {"cases", {{{"models", "ranker"}, {"backend", "mine"}}}}}
                          .dump());
  ASSERT_EQ(Run("nightly --config other.json").status, 0);
  const Result second = Merge();
  EXPECT_EQ(second.status, 1) << second.errors;
  EXPECT_THAT(second.Each("rows", "verdict"), testing::AllOf(SizeIs(6), Each("slower")));
  EXPECT_EQ(second.Row()["paired"], true);
  EXPECT_THAT(History(At("results"), History::Access::kRead).Pairs(Nights().back()),
              testing::Not(IsEmpty()));
}

TEST_F(Fleet, AMissingPartFailsItsRows) {
  Part(0);
  const Result result = Merge();
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(std::ranges::count(result.Each("rows", "status"), "fail_to_run"), 4);
  EXPECT_THAT(Run("status").output, HasSubstr("has missing rows"));
}

TEST_F(Fleet, FourPartsOnSlurmWithOneCancelledMatchALocalNight) {
  if (!HasSlurm()) GTEST_SKIP() << "needs slurmctld, slurmd and munge";
  config["cases"].push_back(json::parse(R"({"models": ["hang"], "backend": "mine"})"));
  config["slurm"] = {{"parts", 4}, {"options", {"--partition=bench"}}};
  const Result fleet = OnSlurm(R"(
    "$nb" nightly --config c.json --json &
    await_hang; cancel_running
    await_hang; touch release
    wait $!)");
  ASSERT_EQ(fleet.status, 0) << fleet.errors;
  EXPECT_THAT(fleet.errors, HasSubstr("retrying the lost parts"));
  EXPECT_THAT(Nights(), SizeIs(1));

  config.erase("slurm");
  const Result local = Nightly("--results local");
  for (const char* field : {"key", "status"})
    EXPECT_EQ(fleet.Each("rows", field), local.Each("rows", field));
}

TEST_F(Fleet, SlurmOutlivesItsSubmitterAndATaskLostTwiceFails) {
  if (!HasSlurm()) GTEST_SKIP() << "needs slurmctld, slurmd and munge";
  Cases(R"([{"models": ["fine", "hang"], "backend": "mine"}])");
  config["slurm"]["parts"] = 2;
  const Result result = OnSlurm(R"(
    "$nb" nightly --config c.json &
    await_hang; kill -9 $!
    "$nb" nightly --config c.json --json &
    for loss in orphan first; do cancel_running; await_hang; done
    cancel_running
    wait $!)");
  EXPECT_EQ(result.status, 3) << result.errors;
  EXPECT_THAT(result.Each("rows", "status"), ElementsAre("pass", "fail_to_run"));
}

TEST_F(Fleet, SigtermAndTheDeadlineCancelTheArray) {
  if (!HasSlurm()) GTEST_SKIP() << "needs slurmctld, slurmd and munge";
  config["slurm"]["parts"] = 1;
  Cases(R"([{"models": ["convent"]}])");
  WriteFileAtomically(At("typo.json"), config.dump());
  Cases(R"([{"models": ["hang"], "backend": "mine"}])");
  const Result result = OnSlurm(R"(
    "$nb" nightly --config typo.json
    "$nb" nightly --config c.json &
    await_hang; kill $!; wait $!
    squeue --noheader --states=running
    "$nb" nightly --config c.json --deadline 15 --json)");
  EXPECT_EQ(result.status, 3);
  EXPECT_THAT(result.errors, testing::AllOf(HasSubstr("unknown model 'convent'"),
                                            HasSubstr("stopped by SIGTERM")));
  EXPECT_THAT(result.Each("rows", "status"), ElementsAre("skipped"));
}

TEST_F(Commands, OneFailedSqueueAfterSbatchIsTriedAgain) {
  WriteFileAtomically(At("bin/sbatch"), fmt::format(R"(#!/bin/sh
      cat > {0}/script; touch {0}/down; SLURM_ARRAY_TASK_ID=0 sh {0}/script >/dev/null)",
                                                    folder.path().string()));
  WriteFileAtomically(At("bin/squeue"), "#!/bin/sh\n! rm down 2>/dev/null\n");
  config["slurm"]["parts"] = 1;
  const Result night = Shell("chmod +x bin/*; PATH=$PWD/bin:$PATH \"$nb\" nightly --config c.json");
  EXPECT_EQ(night.status, 0) << night.errors;
  EXPECT_FALSE(fs::exists(At("down")));
}

TEST(HostClasses, ARowIsComparedWithTheLastFromALikeHost) {
  History history;
  for (const char* host : {"zen", "icelake"}) {
    Night night;
    night.id = host;
    night.state = NightState::kComplete;
    history.Save(night);
    Row row;
    row.key = "case";
    row.host = host;
    history.Save(night, row);
  }
  EXPECT_EQ(history.LastPassingRow("", "case", "zen")->host, "zen");
  EXPECT_EQ(history.LastPassingRow("", "case", "graviton")->host, "icelake");
}

}  // namespace
}  // namespace nightbench
