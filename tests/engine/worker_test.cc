// The native worker, through the real program and through its protocol.
#include <fmt/ranges.h>

#include <fstream>

#include "engine/verify/error.h"
#include "models/builtin/builtin.h"
#include "models/inputs.h"
#include "tests/engine/support.h"

namespace nightbench::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using testing::Load;

constexpr const char* kBriefly = "--threads 1 --pairs 1 --pair-time 0.01 --json";

using Mode = std::tuple<std::string, std::string, std::string>;
class EveryMode : public ::testing::TestWithParam<Mode> {};

TEST_P(EveryMode, PassesAndSaysWhatRan) {
  const auto& [model, precision, shape] = GetParam();
  const Outcome outcome =
      Nightbench(fmt::format("run {} --precision {} --shape {} --batch 1 {} {}", model, precision,
                             shape, model == "T5Small" ? "--seq 24" : "", kBriefly));
  const json row = outcome.json();
  ASSERT_EQ(row["status"], "pass") << row["reason"];
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(row["precision"], precision);
  EXPECT_EQ(row["shape"], shape);
  EXPECT_EQ(row["bf16"].is_null(), precision == "fp32");
  EXPECT_EQ(row["compiles"], 1);
  EXPECT_EQ(row["sizes_run"].size(), shape == "dynamic" ? 3 : 1);
  EXPECT_TRUE(row["speedup"].is_number());
}

INSTANTIATE_TEST_SUITE_P(Worker, EveryMode,
                         ::testing::Combine(::testing::Values("rexnet_100", "T5Small"),
                                            ::testing::Values("fp32", "amp"),
                                            ::testing::Values("static", "dynamic")),
                         [](const auto& param) {
                           return fmt::format("{}", fmt::join(param.param, "_"));
                         });

TEST(Worker, AOneDnnThatIsTooOldOrIgnoresTheThreadsFailsTheRow) {
  constexpr int kSequential = 1, kOpenMp = 2, kTbb = 4;
  const auto reason = [](int minor, int runtime) {
    return Nightbench(fmt::format("run squeezenet1_1 --backend onednn --batch 1 --threads 2 --json "
                                  "--build LD_PRELOAD={} --build CLAIMED_MINOR={} "
                                  "--build CLAIMED_RUNTIME={}",
                                  NIGHTBENCH_OTHER_ONEDNN, minor, runtime))
        .json()["reason"]
        .dump();
  };
  EXPECT_THAT(reason(4, kOpenMp), HasSubstr("oneDNN 3.4.0 has loaded"));
  EXPECT_THAT(reason(13, kTbb), HasSubstr("built for TBB"));
  EXPECT_THAT(reason(13, kSequential), HasSubstr("built for one thread"));
}

// The `onednn` backend and its baseline share the fault, so only the fp64 reference can see it.
TEST(Worker, AWrongResultFailsAccuracyAndGetsNoSpeedup) {
  const Scratch scratch;
  std::ofstream(scratch / "faulty.json")
      << json{{"build", {{"env", {{"LD_PRELOAD", NIGHTBENCH_FAULTY_ONEDNN}}}}}};
  const Outcome outcome =
      Nightbench(fmt::format("run rexnet_100 --backend onednn --batch 1 --config '{}' {}",
                             scratch / "faulty.json", kBriefly));
  const json row = outcome.json();
  EXPECT_EQ(row["status"], "fail_accuracy");
  EXPECT_THAT(row["reason"].get<std::string>(), HasSubstr("fp64"));
  EXPECT_TRUE(row["latency_ms"].is_null());
  EXPECT_TRUE(row["speedup"].is_null());
  EXPECT_EQ(outcome.status, 1);
}

TEST(Worker, ReadsInputsAndSavesOutputs) {
  const Scratch scratch;
  const models::Model& model = *models::FindBuiltin("rexnet_100");
  const engine::NamedTensors inputs =
      models::SeededInputs(model, {{"batch", 3}, {"height", 40}, {"width", 33}});
  models::WriteSafetensors(scratch / "in", inputs);
  const json row =
      Nightbench(
          fmt::format(
              "run rexnet_100 --against none --no-check --inputs '{}' --save-outputs '{}' {}",
              scratch / "in", scratch / "out", kBriefly))
          .json();
  EXPECT_EQ(row["batch"], 3);
  models::SeededWeights weights;
  EXPECT_LT(
      engine::RelativeError({{"output", models::SafetensorsFile(scratch / "out").Read("output")}},
                            engine::Interpret(models::BuildGraph(model, weights).graph, inputs)),
      1e-5);
}

TEST(Worker, CountsAsTheModelsOwnLibrariesDo) {
  const std::vector<json> replies =
      AskWorker({Load({{"model", "rexnet_100"}, {"batch", 2}}),
                 Load({{"model", "T5ForConditionalGeneration"}, {"batch", 1}})});
  EXPECT_EQ(replies.at(0)["parameters"], 4796873);
  EXPECT_NEAR(replies.at(0)["gflop"], 2 * 0.797, 0.001);
  EXPECT_EQ(replies.at(1)["case"]["model"], "T5Small");
  EXPECT_EQ(replies.at(1)["parameters"], 60506624);
  EXPECT_NEAR(replies.at(1)["gflop"], 123.9, 0.05);
}

TEST(Worker, ProfilesEveryOperatorAndPhase) {
  for (const std::string backend : {"compiled", "onednn", "eager"}) {
    const std::vector<json> replies = AskWorker(
        {Load({{"model", "rexnet_100"}, {"backend", backend}, {"batch", 3}, {"threads", 2}}),
         {{"op", "profile"}}});
    EXPECT_TRUE(replies.at(0)["compile_phases"].contains("plan"));
    double gflop = 0;
    for (const json& op : replies.at(1)["operators"]) {
      gflop += op["gflop"].get<double>();
      if (op["gflop"] == 0) continue;
      EXPECT_THAT(op["implementation"].get<std::string>(),
                  HasSubstr(backend == "compiled" ? "highway:" : "onednn:"));
    }
    EXPECT_NEAR(gflop, replies.at(0)["gflop"], 1e-9);
  }
}

TEST(Worker, AnswersBadRequestsAndGoesOn) {
  const std::vector<json> replies =
      AskWorker({"not json",
                 {{"op", "run"}},
                 {{"op", "dance"}},
                 Load({{"model", "rexnet100"}}),
                 Load({{"model", "rexnet_100"}, {"batch", 0}}),
                 Load({{"model", "rexnet_100"}, {"precision", "fp16"}}),
                 Load({{"model", "rexnet_100"}, {"batch", 1}}),
                 {{"op", "run"}, {"calls", 2}}});
  ASSERT_EQ(replies.size(), 8);
  EXPECT_EQ(replies[0]["ok"], false);
  EXPECT_EQ(replies[1]["error"], "run needs a loaded case");
  EXPECT_EQ(replies[2]["error"], "unsupported");
  EXPECT_EQ(replies[3]["unknown_model"], true);
  EXPECT_THAT(replies[4]["error"].get<std::string>(), HasSubstr("batch must be from 1"));
  EXPECT_EQ(replies[5]["error"], "precision must be amp or fp32, not fp16");
  EXPECT_EQ(replies[7]["seconds"].size(), 2);
}

TEST(Worker, TheWorkloadHashFollowsTheWorkAndNotTheBackend) {
  const auto load = [](const char* backend, int batch) {
    return Load({{"model", "rexnet_100"}, {"backend", backend}, {"batch", batch}});
  };
  const std::vector<json> replies =
      AskWorker({load("compiled", 1), load("eager", 1), load("compiled", 2)});
  EXPECT_EQ(replies.at(0)["workload"], replies.at(1)["workload"]);
  EXPECT_NE(replies.at(0)["workload"], replies.at(2)["workload"]);
}

}  // namespace
}  // namespace nightbench::testing
