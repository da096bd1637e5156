// The real program, with real processes of the fake worker.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/base/text.h"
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
  EXPECT_EQ(row["metrics"].size(), 5);
  EXPECT_GT(row["peak_rss_mb"], 0);
  EXPECT_FALSE(fs::exists(At("results")));
}

TEST_F(Commands, RunShowsAnotherBackendsColdCompileAndAProfile) {
  config["backends"]["mine"]["compile_cache"] = true;
  config["backends"]["mine"]["env"] = {{"FAKE_COMPILE_S", 30}, {"FAKE_MS", 750}, {"FAKE_MB", 64}};
  const Result result =
      Run("run convnet --config c.json --threads 1 --against mine --pairs 4 --profile "
          "--save-outputs o");
  EXPECT_THAT(result.output, testing::ContainsRegex("mine +750 +2.67 +30.0 +[6-9][0-9]\\."));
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

TEST_F(Commands, OneChangedScriptMakesTheComparisonUnpaired) {
  const auto write = [&](int milliseconds) {
    WriteFileAtomically(At("w.sh"),
                        fmt::format("FAKE_MS={} exec install/nightbench-worker", milliseconds));
  };
  config["backends"]["mine"]["worker"] = {"sh", "w.sh"};
  Cases(R"([{"models": "ranker", "backend": "mine", "threads": 1}])");
  write(500);
  Nightly();
  write(50'000);  // More than the real probes could ever blame on the host.
  const json row = Nightly().Row();
  EXPECT_EQ(row["paired"], false);
  EXPECT_EQ(row["verdict"], "slower");
}

TEST_F(Commands, OneChangedPythonModuleMakesTheComparisonUnpaired) {
  if (Shell("python3 -V").status != 0) GTEST_SKIP() << "there is no python3 in /usr/bin";
  WriteFileAtomically(At("w.py"), R"(import json, sys, speed
for line in sys.stdin:
    request = json.loads(line)
    reply = {"ok": True, "seconds": [speed.SECONDS] * request.get("calls", 0)}
    print(json.dumps(reply if request["op"] != "check" else {"ok": False, "error": "unsupported"}), flush=True)
)");
  config["backends"]["mine"]["worker"] = {"python3", "w.py"};
  Cases(R"([{"models": "ranker", "backend": "mine", "threads": 1}])");
  WriteFileAtomically(At("speed.py"), "SECONDS = 0.5");
  Nightly();
  EXPECT_THAT(Nightly().Row()["notes"].dump(), HasSubstr("the build did not change"));
  WriteFileAtomically(At("speed.py"), "SECONDS = 50");
  const Result night = Nightly();
  EXPECT_EQ(night.Row()["paired"], false);
  EXPECT_EQ(night.Row()["verdict"], "slower");
  EXPECT_THAT(night.Json()["findings"].dump(), HasSubstr("speed.py"));
}

TEST_F(Commands, AbTakesBuildsInEachFormAndJudgesColdCompilesApart) {
  Install("1.2", "other");
  const auto ab = [&](const std::string& more) {
    return Run("ab convnet --config c.json --threads 1 --json " + more);
  };
  EXPECT_EQ(ab("--old current").Json()["verdict"], "unchanged");
  EXPECT_EQ(ab("--old other").Json()["verdict"], "faster");
  EXPECT_EQ(ab("--old c.json --new other/nightbench-worker").status, 1);
  EXPECT_EQ(ab("--old FAKE_WORKLOAD=another").Json()["verdict"], "not_comparable");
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
