// The real program, with real processes of the fake worker.

#include <gmock/gmock.h>
#include "harness/commands/command_line.h"
#include "harness/commands/subcommand.h"
#include "tests/harness/program.h"

namespace nightbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(Commands, RunPrintsOneRowWithEveryPublicField) {
  const Result result = Run("run Translator --config c.json --threads 1 --shape dynamic --json");
  ASSERT_EQ(result.status, 0) << result.errors;
  const json row = result.Json();
  const json wanted = json::parse(R"({"model": "Seq2Seq", "backend": "compiled", "threads": 1,
      "precision": "fp32", "shape": "dynamic", "batch": 4, "seq": 64, "status": "pass",
      "reason": null, "latency_ms": 500, "baseline_ms": 1000, "speedup": 2, "compile_s": 2,
      "parameters": null, "gflop": 2, "bf16": null, "compiles": 1, "verdict": "new",
      "change": null, "interval": null, "paired": false})");
  for (const auto& [key, value] : wanted.items()) EXPECT_EQ(row.at(key), value) << key;
  EXPECT_EQ(row["cpus"].size(), 1);
  EXPECT_EQ(row["sizes_run"].size(), 3);
  EXPECT_EQ(row["metrics"].size(), 6);
  EXPECT_GT(row["peak_rss_mb"], 0);
  EXPECT_FALSE(fs::exists(At("results")));
}

TEST_F(Commands, RunShowsAnotherBackendsColdCompileAndAProfile) {
  config["backends"]["mine"]["compile_cache"] = true;
  config["backends"]["mine"]["env"] = {{"FAKE_COMPILE_S", 30}, {"FAKE_MS", 750}, {"FAKE_MB", 64}};
  const Result result =
      Run("run convnet --config c.json --threads 1 --against mine --pairs 4 --profile "
          "--save-outputs o");
  EXPECT_THAT(result.output, testing::ContainsRegex("mine +750 +2.67 +30.8 +[6-9][0-9]\\."));
  EXPECT_THAT(result.output, HasSubstr("speedup 1.50x [1.4"));
  EXPECT_THAT(result.output, testing::ContainsRegex("stem +Conv +1.000 +0.2% +50.0 +jit:avx2"));
  EXPECT_THAT(result.output, testing::ContainsRegex("fold +2000"));
  EXPECT_EQ(ReadFile(At("o")), "outputs");
}

TEST_F(Commands, BadUsageExitsTwoAndNamesTheCause) {
  for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
           {"run conv_net --config c.json", "did you mean 'convnet'?"},
           {"run convnet --config c.json --backend compield", "did you mean 'compiled'?"},
           {"run convnet --config c.json --batch 0", "--batch needs a whole number"},
           {"run convnet --config c.json --seq 8", "no sequence length"},
           {"run convnet --config c.json --weights absent", "there is no file absent"},
           {"run convnet --config c.json --inputs c.json --save-outputs c.json", "overwrite"},
           {"sweep convnet --config c.json --threads 1,,2", "--threads needs"},
           {"ab convnet --config c.json --old nowhere", "nor a night"},
           {"nigthly", "did you mean 'nightly'?"},
           {"run convnet --thread=2", "did you mean '--threads'?"},
           {"run convnet --config c.json --build nowhere", "is no file, folder or NAME=VALUE"},
           {"run", "MODEL is required"},
           {"--verison", "did you mean '--version'?"},
           {"nightly", "--config is required"},
           {"nightly --config absent.json", "absent.json"},
           {"repro F1", "holds no history"}}) {
    const Result result = Run(arguments);
    EXPECT_EQ(result.status, 2) << arguments;
    EXPECT_THAT(result.errors, HasSubstr(message));
  }
}

TEST_F(Commands, DryRunsPlanForAnotherMachineAndWriteNothing) {
  const std::string machine = "HWLOC_SYNTHETIC='pack:1 core:12 pu:2' \"$nb\" ";
  const auto threads = [&](const std::string& list) {
    std::vector<int> counts;
    json plan =
        Shell(machine + "sweep convnet --config c.json --dry-run --json --threads " + list).Json();
    for (const json& row : plan["rows"]) counts.push_back(row["threads"]);
    return counts;
  };
  EXPECT_THAT(threads("1,2,4..max"), ElementsAre(1, 2, 4, 8, 12));
  EXPECT_THAT(threads("2-4"), ElementsAre(2, 3, 4));
  EXPECT_THAT(threads("1..3,max"), ElementsAre(1, 2, 3, 12));

  Cases(R"([{"models": ["convnet", "Seq2Seq"], "threads": [1, "max"], "seq": 16}])");
  const Result plan = Shell(machine + "nightly --config c.json --dry-run --json");
  EXPECT_THAT(plan.Each("rows", "key"), ElementsAre("convnet compiled fp32 static t1 b1",
                                                    "convnet compiled fp32 static t12 b8",
                                                    "Seq2Seq compiled fp32 static t1 b1 s16",
                                                    "Seq2Seq compiled fp32 static t12 b4 s16"));
  EXPECT_EQ(plan.Row(1)["cpus"].size(), 12);
  EXPECT_GT(plan.Json()["estimate_s"], 0);
  EXPECT_FALSE(fs::exists(At("results")));
}

TEST_F(Commands, AConfigSelectsModelsBySuiteAndPattern) {
  const auto plan = [&](const std::string& selection) {
    Cases(("[{" + selection + "}]").c_str());
    return Run("nightly --config c.json --dry-run --json");
  };
  EXPECT_THAT(plan(R"("models": ["vision"])").Each("rows", "model"), ElementsAre("convnet"));
  EXPECT_THAT(plan(R"("models": ["Trans*", "*"])").Each("rows", "model"),
              ElementsAre("Seq2Seq", "convnet"));
  EXPECT_THAT(plan(R"("models": ["*"], "except": ["vision"])").Each("rows", "model"),
              ElementsAre("Seq2Seq"));
  EXPECT_THAT(plan(R"("models": ["mine:net"], "backend": "torch-eager")").Each("rows", "model"),
              ElementsAre("mine:net"));
  EXPECT_THAT(plan(R"("models": ["visoin"])").errors, HasSubstr("did you mean 'vision'?"));
  EXPECT_THAT(plan(R"("models": ["*"], "except": ["x*"])").errors, HasSubstr("pattern 'x*'"));
  EXPECT_THAT(plan(R"("models": ["*"], "except": ["*"])").errors, HasSubstr("no case"));
}

TEST_F(Commands, SweepKeepsTheBatchAndMarksOversubscribedPoints) {
  const Result result = Run("sweep convnet --config c.json --threads 1,2 --cpus +0 --json");
  EXPECT_EQ(result.Row(0)["oversubscribed"], false);
  const json second = result.Row(1);
  EXPECT_EQ(second["oversubscribed"], true);
  EXPECT_EQ(second["throughput"], 8 / 0.25);
  EXPECT_EQ(second["efficiency"], 1);
}

TEST_F(Commands, EveryFaultGivesOneFailedRowAndTheNightGoesOn) {
  Variable("FAKE_TOKEN") = "hunter2";
  Variable("INDEX_URL") = "https://me:hunter2@example.invalid/simple";
  Cases(R"([{"backend": "mine", "threads": 1, "models": ["crash", "garble", "zero", "other_batch",
                "wrong", "unknown", "specialized", "minimal", "=1+1,\"x\""]},
            {"backend": "mine", "threads": 1, "models": "hang", "timeout_s": 0.5}])");
  const Result night = Nightly();
  EXPECT_EQ(night.status, 1);
  EXPECT_THAT(
      night.Each("rows", "status"),
      ElementsAre("fail_to_run", "fail_to_run", "fail_to_run", "fail_to_run", "fail_accuracy",
                  "model_fail_to_load", "dynamic_specialized", "pass", "pass", "timeout"));
  EXPECT_THAT(night.Row(0)["reason"], HasSubstr("last words $FAKE_TOKEN"));
  EXPECT_THAT(night.Row(3)["reason"], HasSubstr("asked for batch 1, but the worker would run 77"));
  EXPECT_THAT(night.Row(4)["reason"], HasSubstr("error 0.5, limit 0.0001"));
  EXPECT_EQ(night.Row(4)["speedup"], nullptr);
  EXPECT_EQ(night.Row(4)["latency_ms"], nullptr);
  EXPECT_THAT(night.Row(7)["notes"].dump(), HasSubstr("accuracy was not checked"));

  const fs::path files = At("results") / night.Json()["night"]["id"].get<std::string>();
  EXPECT_THAT(ReadFile(files / "rows.csv"), HasSubstr(R"(,"'=1+1,""x""",mine,fp32,)"));
  EXPECT_EQ(json::parse(ReadFile(files / "night.json")), night.Json());
  EXPECT_EQ(Shell("grep -r hunter2 results").output, "");
  EXPECT_EQ(Run("repro F1").status, 1);
}

TEST_F(Commands, AbTakesBuildsInEachFormAndJudgesColdCompilesApart) {
  Install("1.2", "other");
  const auto ab = [&](const std::string& more) {
    return Run("ab convnet --config c.json --threads 1 --json " + more);
  };
  EXPECT_EQ(ab("--old current").Json()["verdict"], "unchanged");
  EXPECT_EQ(ab("--old other").Json()["verdict"], "faster");
  EXPECT_EQ(ab("--old c.json --new other/nightbench-worker").status, 1);
  EXPECT_EQ(ab("--old FAKE_WORKLOAD=another").Json()["paired"], true);
  EXPECT_EQ(ab("--old FAKE_FAULT=unknown").Json()["verdict"], "new");
  EXPECT_THAT(ab("--old FAKE_FAULT=crash").Json()["reason"], HasSubstr("old build"));
  EXPECT_THAT(ab("--old current --new FAKE_MB=40").Kinds(), ElementsAre("memory"));
  config["backends"]["mine"]["compile_cache"] = true;
  const Result compile = ab(R"(--backend mine --old '{"env": {"FAKE_COMPILE_S": 1}}')");
  EXPECT_THAT(compile.Kinds(), ElementsAre("compile_time"));
  EXPECT_NEAR(compile.Json()["metrics"]["compile"]["change"], 1, 1e-9);
}

TEST_F(Commands, CalibrateCountsFalseAlarmsAndCatches) {
  const std::string command = "calibrate --config c.json --model convnet --trials 2 --json";
  const json seen = Run(command).Json();
  EXPECT_EQ(seen["false_alarm_rate"], 0);
  EXPECT_EQ(seen["detection_rate"], 1);
  EXPECT_NEAR(seen["planted"]["mean_change"], 0.03, 1e-9);
  EXPECT_EQ(Run(command + " --slowdown 0.5").Json()["detection_rate"], 0);
}

TEST_F(Commands, AbNamesTheDifferencesEvenIfNothingMoved) {
  const Result result = Run("ab convnet --config c.json --old current --new FAKE_KERNEL=other");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.output, HasSubstr("variable FAKE_KERNEL: (none) -> (private)"));
}

TEST_F(Commands, InstructionCountsRepeat) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "valgrind cannot run a program under AddressSanitizer";
#endif
  if (Shell("command -v valgrind").status != 0) GTEST_SKIP() << "there is no valgrind";
  const auto count = [&] {
    const Result result = Run("count squeezenet1_1 --batch 1 --output counts.csv");
    EXPECT_EQ(result.status, 0) << result.errors;
    const std::string row = ReadFile(At("counts.csv"));
    EXPECT_THAT(row,
                testing::StartsWith(
                    "squeezenet1_1_compiled_fp32_static_t1_b1,compile_time_instruction_count,"));
    return ParseNumber<double>(Split(row, ',').back()).value();
  };
  EXPECT_NEAR(count() / count(), 1, 0.005);
}

TEST_F(Commands, HelpGivesEachCommandAnExampleThatParses) {
  EXPECT_THAT(Run("--version").output, testing::MatchesRegex("nightbench [0-9.]+\n"));
  const std::string overview = Run("help").output;
  for (const Subcommand& command : Subcommands()) {
    EXPECT_THAT(overview, HasSubstr("\n  " + command.name + " "));
    EXPECT_THAT(Run("help " + command.name).output,
                HasSubstr("Example: nightbench " + command.example + "\n"));
    const std::string words = Shell("printf '%s\\n' " + command.example).output;
    const std::vector<std::string_view> each = Split(Trim(words), '\n');
    EXPECT_NO_THROW(ParseCommandLine({each.begin(), each.end()})) << command.example;
  }
}

TEST_F(Commands, EveryCommandFindsTheNightsByTheirConfig) {
  config["results"] = "elsewhere";
  Nightly();
  Install("1.2");
  Nightly();
  for (const auto& [command, status] :
       std::vector<std::pair<std::string, int>>{{"status", 0},
                                                {"history convnet", 0},
                                                {"report", 0},
                                                {"compare previous last", 1},
                                                {"repro F1", 1},
                                                {"accept F1 --reason fine", 0}}) {
    const Result result = Run(command + " --config c.json");
    EXPECT_EQ(result.status, status) << command << result.errors;
  }
}

TEST_F(Commands, ReproRunsARowWithTheBuildOfItsNight) {
  Cases(R"([{"models": ["convnet"], "threads": 1, "batch": [1, 2]}])");
  Nightly();
  Install("1.2");
  Nightly();
  fs::remove_all(At("install"));
  const json row = Run("repro 'convnet B2' --night previous --json").Json();
  EXPECT_EQ(row["key"], "convnet compiled fp32 static t1 b2");
  EXPECT_EQ(row["latency_ms"], 500);
  EXPECT_EQ(row["speedup"], 2);
  EXPECT_THAT(Run("repro 'convnet b2'").output, HasSubstr("had: 600 ms, speedup 2.00x"));
  EXPECT_THAT(Run("repro convnet").errors, testing::ContainsRegex("fits 2 rows.*t1 b1'.*t1 b2'"));
}

TEST_F(Commands, SuitesInOneFolderAreJudgedApart) {
  const auto night = [&](const char* suite, int milliseconds) {
    config["suite"] = suite;
    Variable("FAKE_MS") = milliseconds;
    return Nightly();
  };
  night("stable", 500);
  EXPECT_EQ(night("debug", 1000).Row()["verdict"], "new");
  EXPECT_THAT(night("stable", 600).Kinds(), ElementsAre("regression"));
  EXPECT_THAT(night("debug", 1000).Kinds(), IsEmpty());
  EXPECT_EQ(Run("compare previous last --json").Row()["verdict"], "unchanged");
  EXPECT_THAT(Run("history convnet --json").Each("rows", "suite"), ElementsAre("debug", "stable"));
}

TEST_F(Commands, AnAcceptedFailureDoesNotCoverAnotherKind) {
  Variable("FAKE_FAULT") = "garble";
  Nightly();
  Run("accept F1 --reason known");
  EXPECT_EQ(Nightly().status, 0);
  Variable("FAKE_FAULT") = "crash";
  const Result night = Nightly();
  EXPECT_EQ(night.status, 1);
  EXPECT_THAT(night.Kinds(), testing::Contains("failure"));
}

TEST_F(Commands, APathAsABuildSetsWhatTheBackendStartsOrIsRefused) {
  fs::create_directories(At("env/bin"));
  WriteFileAtomically(At("env/bin/python"),
                      "#!/bin/sh\nexec " + ShellQuote(At("install/nightbench-worker").native()));
  fs::permissions(At("env/bin/python"), fs::perms::owner_all);
  const std::string python = "run resnet18 --backend torch-eager --json --build ";
  EXPECT_EQ(Run(python + "env").Json()["status"], "pass");
  EXPECT_EQ(Run(python + "env/bin/python").Json()["status"], "pass");
  EXPECT_THAT(Run(python + "install").errors, HasSubstr("needs an interpreter"));
  const std::string ab = "ab m --backend mine --config c.json --old ";
  EXPECT_THAT(Run(ab + "env/bin/python").errors, HasSubstr("keeps its command"));
  EXPECT_THAT(Run(ab + "current").output, HasSubstr("Both sides are the same build"));
}

}  // namespace
}  // namespace nightbench
