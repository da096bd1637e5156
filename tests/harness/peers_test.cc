// `nightbench peers`, with real processes of the fake worker.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/harness/program.h"

namespace nightbench {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class Peers : public Commands {
 protected:
  Peers() {
    for (const auto& [name, ms] : {std::pair("slow", 1500), std::pair("quick", 750)}) {
      config["backends"][name] = config["backends"]["mine"];
      config["backends"][name]["env"]["FAKE_MS"] = ms;
    }
    config["backends"]["absent"]["worker"] = {"/bin/false"};
  }
};

TEST_F(Peers, TheFastestGetsThePairsAndOneThatCannotRunIsNamed) {
  const Result result = Run("peers --config c.json --against slow,absent,quick --json");
  ASSERT_EQ(result.status, 0) << result.errors;
  const json row = result.Row();
  EXPECT_NEAR(row["speedup"], 1.5, 1e-9);
  EXPECT_LT(row["speedup_interval"][0], 1.5);
  EXPECT_GT(row["speedup_interval"][1], 1.5);
  ASSERT_EQ(row["peers"].size(), 2);
  EXPECT_EQ(row["peers"][0]["backend"], "quick");
  EXPECT_EQ(row["peers"][0]["pairs"], 5);
  EXPECT_EQ(row["peers"][1]["pairs"], 1);
  EXPECT_NEAR(row["peers"][1]["speedup"], 3, 1e-9);
  EXPECT_NEAR(row["share_of_peak"].get<double>() * row["peak_gflops"].get<double>(),
              row["gflop"].get<double>() / 0.5, 1e-9);
  EXPECT_THAT(row["notes"].dump(), HasSubstr("absent did not run"));
}

TEST_F(Peers, ShowsProgressWithoutATerminal) {
  EXPECT_THAT(
      Run("peers --config c.json --against quick --json").errors,
      ContainsRegex("\\[1/1\\] convnet .*: quick, pair 5\n\\[1/1\\] convnet .*: 1.50x over quick"));
}

TEST_F(Peers, ASlowCompileIsDoneOnceForACase) {
  config["backends"]["quick"]["compile_cache"] = true;
  config["backends"]["quick"]["env"]["FAKE_TRACE"] = At("trace");
  const json peer = Run("peers --config c.json --against quick --json").Row()["peers"][0];
  EXPECT_EQ(peer["pairs"], 5);
  EXPECT_EQ(peer["compile_s"], 2 + 0.75);
  EXPECT_EQ(Requests("load convnet"), 1);
}

TEST_F(Peers, BothSidesAreTimedFromTheFileToTheFirstResult) {
  Variable("FAKE_READ_S") = 3;
  for (const json& row :
       {Run("peers --config c.json --against quick --json").Row(),
        Run("run convnet --threads 1 --config c.json --against quick --json").Json()}) {
    EXPECT_EQ(row["compile_s"], 3 + 2 + 0.5);
    EXPECT_EQ(row["baseline_compile_s"], 3 + 2 + 0.75);
  }
  const json stored = Nightly().Row();
  EXPECT_EQ(stored["compile_s"], 2);
  EXPECT_EQ(stored["first_result_s"], 3 + 2 + 0.5);
}

TEST_F(Peers, ASequenceLengthThatCannotBeAppliedIsRefused) {
  WriteFileAtomically(At("model.py"), "");
  const Result own = Run("run model.py:make --backend torch-eager --seq 8");
  EXPECT_EQ(own.status, 2);
  EXPECT_THAT(own.errors, HasSubstr("seq cannot be set"));
  EXPECT_THAT(Run("run no_seq --config c.json --backend mine --seq 8").output,
              HasSubstr("asked for seq 8, but the worker would run null"));
}

TEST_F(Peers, APythonBackendsBf16IsEmulatedUnderACapOnOneDnn) {
#ifndef __x86_64__
  GTEST_SKIP() << "the cap is one of x86";
#endif
  config["build"]["python"] = "install/nightbench-worker";
  Variable("ONEDNN_MAX_CPU_ISA") = "AVX2";
  EXPECT_EQ(
      Run("run convnet --config c.json --backend compiled --precision amp --json").Json()["bf16"],
      nullptr);
  EXPECT_EQ(
      Run("run resnet18 --config c.json --backend openvino --precision amp --json").Json()["bf16"],
      "emulated");
  EXPECT_THAT(Shell("ONEDNN_MAX_CPU_ISA=AVX2 \"$nb\" doctor").output, HasSubstr("emulated"));
}

TEST_F(Peers, OneModelGivesALineOfTheTable) {
  EXPECT_THAT(Run("peers convnet --config c.json --threads 1 --against slow,quick").output,
              ContainsRegex("500 +quick +750 +1.50x +1.4. to 1.5. .* slow 3.00x"));
}

TEST_F(Peers, NoRatioIsGivenWithoutAPeerOrForAWrongAnswer) {
  const Result alone = Run("peers --config c.json --against absent --json");
  EXPECT_EQ(alone.status, 3);
  EXPECT_EQ(alone.Row()["speedup"], nullptr);

  Cases(R"([{"models": ["wrong"], "backend": "mine", "threads": 1}])");
  const Result wrong = Run("peers --config c.json --against quick --json");
  EXPECT_EQ(wrong.status, 1);
  EXPECT_EQ(wrong.Row()["status"], "fail_accuracy");
  EXPECT_EQ(wrong.Row()["speedup"], nullptr);

  EXPECT_THAT(Run("peers --config c.json --against quik").errors, HasSubstr("'quick'"));
}

}  // namespace
}  // namespace nightbench
