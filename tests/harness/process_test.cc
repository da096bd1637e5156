#include <gmock/gmock.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/process/command.h"
#include "harness/process/procfs.h"
#include "harness/process/worker.h"
#include "tests/harness/system_support.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::HasSubstr;
using Kind = WorkerFailure::Kind;

constexpr Seconds kPatience(60);
const json kRun = {{"op", "run"}};

// Leaves a grandchild that has lost its parent and its session, and reports both process ids.
constexpr const char* kSpawner = R"(
  orphan=$(setsid sleep 600 >/dev/null & echo $!)
  while read -r line; do echo "{\"ok\": true, \"pids\": [$$, $orphan]}"; done)";

WorkerSpec Script(const std::string& script) {
  WorkerSpec spec;
  spec.command = {"bash", "-c", script};
  PlacementRequest request;
  request.threads = 1;
  spec.placement = PlanPlacement(ReadTopology(), request);
  return spec;
}

void ExpectFailure(const std::string& script, Kind kind, const std::string& reason,
                   Seconds timeout = kPatience) {
  try {
    Worker worker(Script(script));
    worker.Request(kRun, timeout);
    worker.Request(kRun, timeout);
    ADD_FAILURE() << script << " did not fail";
  } catch (const WorkerFailure& failure) {
    EXPECT_EQ(failure.kind(), kind) << failure.what();
    EXPECT_THAT(json(failure.what()).dump(), HasSubstr(reason));
  }
}

bool Gone(pid_t process) { return ThreadState(ProcessFolder(process)) == 'X'; }

TEST(WorkerProcess, StartsPinnedInAControlledEnvironment) {
  const ScopedVariable secret("HF_TOKEN", "hush"), preload("ONEDNN_VERBOSE", "1");
  WorkerSpec spec = Script(
      R"(read -r; printf '\r\n{"ok": true, "seen": "%s"}\r\n' "$HF_TOKEN$ONEDNN_VERBOSE$MINE $OMP_NUM_THREADS $OMP_PLACES $PWD"; read -r)");
  spec.environment = {{"MINE", "given"}, {"OMP_NUM_THREADS", "64"}};
  spec.folder = "/usr";
  Worker worker(spec);
  EXPECT_EQ(worker.Request(kRun, kPatience)["seen"],
            "given 1 {" + std::to_string(spec.placement.cpus[0]) + "} /usr");
  const Binding binding = worker.ReadBinding();
  EXPECT_EQ(binding.cpus, spec.placement.cpus);
  EXPECT_THAT(binding.problems, testing::IsEmpty());
  EXPECT_THAT(json(worker.MappedFiles()).dump(), HasSubstr("/libc.so"));
  EXPECT_TRUE(TuningEnvironment().contains("ONEDNN_VERBOSE"));
}

TEST(WorkerProcess, ReadsTheMemoryPolicyBack) {
  WorkerSpec spec = Script(kSpawner);
  spec.placement.uniform_memory = false;
  spec.placement.nodes = {1000};
  Worker refused(spec);
  refused.Request(kRun, kPatience);
  EXPECT_FALSE(refused.ReadBinding().memory_bound);
  EXPECT_THAT(refused.ReadBinding().problems,
              testing::ElementsAre(HasSubstr("cannot bind memory")));

  if (!fs::exists("/proc/self/numa_maps")) GTEST_SKIP() << "this kernel has no NUMA support";
  spec.placement.nodes = Script("").placement.nodes;
  Worker bound(spec);
  bound.Request(kRun, kPatience);
  const Binding binding = bound.ReadBinding();
  if (!binding.problems.empty() && binding.problems[0].ends_with("not permitted")) {
    GTEST_SKIP() << "memory policies are denied here";
  }
  EXPECT_TRUE(binding.memory_bound);
}

TEST(WorkerProcess, StrictPlacementRefusesAWorkerThatMoves) {
  const Topology topology = ReadTopology();
  if (topology.cpus.size() < 2) GTEST_SKIP() << "needs two CPUs";
  WorkerSpec spec = Script(kSpawner);
  const int other = topology.cpus[topology.cpus[0].index == spec.placement.cpus[0]].index;
  spec.command.insert(spec.command.begin(), {"taskset", "-c", std::to_string(other)});
  spec.placement.strict = true;
  Worker worker(spec);
  worker.Request(kRun, kPatience);
  EXPECT_THAT([&] { worker.ReadBinding(); },
              testing::ThrowsMessage<WorkerFailure>(HasSubstr("not the planned")));
}

TEST(WorkerProcess, ReportsItsOwnPeakMemory) {
  const std::vector<char> ours(size_t{200} << 20, 1);
  Worker worker(
      Script(R"(read -r; printf -v big '%30000000s' ''; unset big; echo '{"ok": true}'; read -r)"));
  worker.Request(kRun, kPatience);
  EXPECT_THAT(worker.ReadPeakMemoryMb(), testing::AllOf(testing::Gt(28), testing::Lt(190)));
}

TEST(WorkerProcess, NamesEachWayOfFailing) {
  ExpectFailure(R"(printf 'bad \xff\e news\n' >&2; kill -SEGV $$)", Kind::kCrash,
                "SIGSEGV in 'run'; its log ends: bad");
  ExpectFailure("exit 0", Kind::kCrash, "exited with status 0");
  ExpectFailure("sleep 600 & exit 7", Kind::kCrash, "exited with status 7");
  ExpectFailure("echo MemoryError >&2; exit 1", Kind::kOutOfMemory, "MemoryError");
  ExpectFailure("sleep 600", Kind::kTimeout, "did not answer 'run'", Seconds(0.1));
  ExpectFailure("exec >&-; sleep 600", Kind::kTimeout, "did not answer", Seconds(0.1));
  ExpectFailure(R"(read -r; printf 'Loading \xff\n'; read -r)", Kind::kGarbled, "Loading");
  ExpectFailure(R"(read -r; echo '{"ok": 1}'; read -r)", Kind::kGarbled, "without");
  ExpectFailure(R"(read -r; cat <<<$'{"ok": true}\n{"ok": true}'; read -r)", Kind::kGarbled,
                "without being asked");
  ExpectFailure("read -r; printf '[%.0s' {1..99}; echo; read -r", Kind::kGarbled,
                "more than 32 deep");
  ExpectFailure("read -r; cat /dev/zero", Kind::kGarbled, "over 16 MB");
  ExpectFailure("yes ''", Kind::kGarbled, "over 16 MB");

  WorkerSpec spec = Script("");
  spec.command = {"/no/such/worker"};
  EXPECT_THAT([&] { Worker{spec}; }, testing::ThrowsMessage<WorkerFailure>(
                                         HasSubstr("cannot run /no/such/worker: No such")));
}

TEST(WorkerProcess, PausesAndEndsWithItsDescendants) {
  std::vector<pid_t> processes;
  {
    Worker worker(Script(kSpawner));
    for (int round = 0; round < 20; ++round) {
      processes = worker.Request(kRun, kPatience)["pids"].get<std::vector<pid_t>>();
      worker.Pause();
      for (const pid_t process : processes) {
        EXPECT_THAT(ThreadState(ProcessFolder(process)), testing::AnyOf('T', 'D'));
      }
    }
  }
  EXPECT_THAT(processes, testing::Each(testing::Truly(Gone)));
}

TEST(WorkerProcess, NothingSurvivesSigkillWhilePaused) {
  const TemporaryFolder folder;
  const pid_t harness = fork();
  if (harness == 0) {
    setpgid(0, 0);
    Worker first(Script(kSpawner)), second(Script(kSpawner));
    const json replies = {first.Request(kRun, kPatience), second.Request(kRun, kPatience)};
    first.Pause();
    WriteFileAtomically(folder.path() / "replies", replies.dump());
    kill(0, SIGKILL);
  }
  waitpid(harness, nullptr, 0);
  for (const json& reply : json::parse(ReadFile(folder.path() / "replies"))) {
    for (const pid_t process : reply["pids"])
      EXPECT_TRUE(Eventually([&] { return Gone(process); }));
  }
}

TEST(WorkerProcess, SigtermInterruptsAWait) {
  const auto wait_for_worker = [] {
    CatchStopSignals();
    try {
      Worker(Script("kill " + std::to_string(getpid()) + "; sleep 600")).Request(kRun, kPatience);
    } catch (const Interrupted& interrupted) {
      _exit(static_cast<int>(interrupted.status()));
    }
  };
  EXPECT_EXIT(wait_for_worker(), testing::ExitedWithCode(3), "");
}

TEST(RunCommand, ReportsOutputAndOutcome) {
  const CommandResult result =
      RunCommand({.arguments = {"sh", "-c", "cat; echo no >&2; exit 4"}, .input = "in"});
  EXPECT_THAT(result, testing::FieldsAre(false, "exited with status 4", "in", "no"));
  EXPECT_EQ(RunCommand({.arguments = {"sleep", "600"}, .timeout = Seconds(0.05)}).outcome,
            "timed out after 0.05 s");
  EXPECT_THAT(RunCommand({.arguments = {"no-such-program"}}).errors, HasSubstr("cannot run"));

  const std::string word = "it's $HOME; \"x\"\n*";
  EXPECT_EQ(RunCommand({.arguments = {"sh", "-c", ShellJoin({"printf", "%s", word})}}).output,
            word);
}

TEST(RunCommand, SparesBackgroundWorkOnlyIfAsked) {
  Command command = {.arguments = {"sh", "-c", "sleep 600 & echo $!"}};
  EXPECT_TRUE(Gone(std::stoi(RunCommand(command).output)));
  command.may_leave_processes = true;
  const pid_t spared = std::stoi(RunCommand(command).output);
  EXPECT_FALSE(Gone(spared));
  kill(spared, SIGKILL);
}

}  // namespace
}  // namespace nightbench
