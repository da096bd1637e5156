// Nights with nobody watching: under cron, the daemon and Slurm, and through kills and a full disk.

#include <SQLiteCpp/Database.h>
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include <random>

#include "harness/base/clock.h"
#include "harness/fleet/parts.h"
#include "harness/history/history.h"
#include "harness/host/lock.h"
#include "harness/process/capture.h"
#include "harness/process/process_tree.h"
#include "harness/process/procfs.h"
#include "harness/unattended/health.h"
#include "tests/harness/program.h"
#include "tests/harness/system_support.h"

namespace nightbench {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

const std::string kHelpers = NIGHTBENCH_SOURCE_DIR "/tests/harness";

// The program, running beside the test. What it leaves behind is spared, so that tests can find it.
class Background {
 public:
  Background(const std::string& arguments, const Environment& environment, const fs::path& folder)
      : tree_({.arguments = {"/bin/sh", "-c", "exec \"$nb\" " + arguments},
               .environment = environment,
               .folder = folder,
               .streams = {input_.file().get(), log_.file().get(), log_.file().get()},
               .may_leave_processes = true}),
        process_(tree_.Members().at(0)) {}

  pid_t process() const { return process_; }
  std::string Log() const { return log_.LastBytes(1 << 20); }
  bool Logs(const std::string& text) const {
    return Eventually([&] { return Log().find(text) != std::string::npos; });
  }
  bool EndsWithin(Seconds limit) const {
    pollfd end = {tree_.end_event(), POLLIN, 0};
    return WaitForEvents({&end, 1}, limit);
  }
  std::string End(int signal = 0) {
    if (!EndsWithin(Seconds(0))) kill(process_, signal);
    EndsWithin(Seconds(60));
    return DescribeWaitStatus(tree_.Finish());
  }

 private:
  Capture input_, log_;
  ProcessTree tree_;
  pid_t process_;
};

class Unattended : public Commands {
 protected:
  Unattended() {
    config["build"]["env"] = {{"FAKE_TRACE", At("trace")}, {"FAKE_RELEASE", At("release")}};
    config["backends"]["mine"]["env"] = config["build"]["env"];
    WriteFileAtomically(At("trace"), "");
  }

  void SaveConfig() const { WriteFileAtomically(At("c.json"), config.dump()); }
  Background Start(const std::string& arguments) const {
    SaveConfig();
    return {arguments, Variables(), folder.path()};
  }

  std::vector<Night> Nights() const {
    if (!fs::exists(History::FileIn(At("results")))) return {};
    std::vector<Night> nights = History(At("results"), History::Access::kRead).LastNights(1000);
    std::ranges::reverse(nights);
    return nights;
  }
  long FinishedNights() const {
    return std::ranges::count(Nights(), NightState::kComplete, &Night::state);
  }
  std::vector<Row> Rows(const Night& night) const {
    return History(At("results"), History::Access::kRead).Rows(night);
  }

  void ExpectSecondNightComparedWithFirst() const {
    const std::vector<Night> nights = Nights();
    ASSERT_GE(nights.size(), 2);
    const Change change = Rows(nights[1]).at(0).metrics.at(Metric::kLatency);
    EXPECT_EQ(change.verdict, Verdict::kUnchanged);
    EXPECT_EQ(change.against.night, nights[0].id);
  }

  bool NoProcessRunsInTheFolder() const {
    return std::ranges::none_of(Descendants(0), [&](pid_t process) {
      std::error_code gone;
      return fs::read_symlink(ProcessFolder(process) / "cwd", gone)
          .native()
          .starts_with(fs::canonical(folder.path()).native());
    });
  }

  static bool CanMount() { return RunCommand({.arguments = {"unshare", "--mount", "true"}}).ok; }
};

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

TEST_F(Unattended, TheSelftestComesBeforeTheFirstNightOnACpu) {
  fs::copy(NIGHTBENCH_BIN_DIR "/nightbench", At("install"));
  fs::rename(At("install/nightbench-worker"), At("install/fake"));
  WriteFileAtomically(At("install/nightbench-worker"), R"(#!/bin/sh
    read -r request
    case $request in *selftest*) ;; *) { echo "$request"; cat; } | "${0%/*}/fake"; exit; esac
    ok=$(cat verdict)
    echo "{\"ok\": true, \"passed\": $ok, \"kernels\": [{\"name\": \"gemm\", \"target\": \"AVX2\", \"passed\": $ok}]}"
  )");
  fs::permissions(At("install/nightbench-worker"), fs::perms::owner_all);
  config.erase("build");
  const auto run = [&](const char* verdict, const std::string& arguments) {
    WriteFileAtomically(At("verdict"), verdict);
    return Shell("install/nightbench " + arguments);
  };
  EXPECT_EQ(run("false", "doctor --selftest").status, 1);
  const Result refused = run("false", "nightly --config c.json");
  EXPECT_EQ(refused.status, 3);
  EXPECT_THAT(refused.errors, HasSubstr("gemm on AVX2"));
  EXPECT_EQ(run("true", "nightly --config c.json").status, 0);
  EXPECT_EQ(run("false", "nightly --config c.json").status, 0) << "it ran again";
}

TEST_F(Unattended, DoctorNamesEveryCheck) {
  EXPECT_THAT(Run("doctor --json").Each("checks", "name"),
              ElementsAre("governor", "turbo", "smt", "isolated_cpus", "huge_pages", "quota",
                          "load", "bf16", "counters"));
}

TEST_F(Unattended, TheShippedUnitsPassSystemdsCheck) {
  if (Shell("command -v systemd-analyze").status != 0) GTEST_SKIP() << "needs systemd-analyze";
  fs::copy(NIGHTBENCH_SOURCE_DIR "/configs/systemd", At("units"));
  const Result result = Shell(
      R"(sed -i "s|/usr/local/bin/nightbench|\"$nb\"|" units/* && systemd-analyze verify units/*)");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.errors, testing::Not(HasSubstr("nightbench")));
}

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
  EXPECT_EQ(history.LastPassingRow("case", "zen")->host, "zen");
  EXPECT_EQ(history.LastPassingRow("case", "graviton")->host, "icelake");
}

}  // namespace
}  // namespace nightbench
