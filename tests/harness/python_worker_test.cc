#include <gmock/gmock.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/process/command.h"
#include "harness/process/native.h"
#include "harness/process/worker.h"
#include "tests/harness/tiny_onnx.h"

namespace nightbench {
namespace {

using nlohmann::json;
using testing::Contains;
using testing::EndsWith;
using testing::HasSubstr;

class PythonWorker : public testing::Test {
 protected:
  void SetUp() override {
    if (python_ == nullptr) GTEST_SKIP() << "set NIGHTBENCH_PYTHON to test the Python worker";
    WorkerSpec spec;
    spec.command = {python_, NIGHTBENCH_SOURCE_DIR "/scripts/python_worker"};
    spec.placement = PlanPlacement(ReadTopology(), {});
    spec.placement.strict = true;
    threads_ = spec.placement.threads;
    worker_.emplace(spec);
  }

  json Ask(const json& request) { return worker_->Request(request, Seconds(200)); }

  json Load(json of) {
    of["threads"] = threads_;
    return Ask({{"op", "load"}, {"protocol", 1}, {"case", of}});
  }

  std::string RunPython(const std::string& program) {
    const CommandResult result =
        RunCommand({.arguments = {python_, "-c", program}, .folder = folder_.path()});
    EXPECT_TRUE(result.ok) << result.errors;
    return result.output;
  }

  std::string File(const char* name) { return folder_.path() / name; }

  const char* python_ = std::getenv("NIGHTBENCH_PYTHON");
  TemporaryFolder folder_;
  int threads_ = 1;
  std::optional<Worker> worker_;
};

TEST_F(PythonWorker, RunsAndChecksEagerModelsWhilePinned) {
  const json rexnet = Load({{"model", "rexnet_100"}, {"batch", 2}, {"shape", "dynamic"}});
  ASSERT_EQ(rexnet["ok"], true) << rexnet;
  EXPECT_EQ(rexnet["parameters"], 4'796'873);
  EXPECT_NEAR(rexnet["gflop"].get<double>(), 2 * 0.797, 0.001);
  EXPECT_THAT(rexnet["modules"].get<std::vector<std::string>>(),
              Contains(EndsWith("timm/models/rexnet.py")));
  EXPECT_EQ(Ask({{"op", "run"}, {"calls", 2}})["seconds"].size(), 2);
  EXPECT_NO_THROW(worker_->ReadBinding());
  const json check = Ask({{"op", "check"}});
  EXPECT_EQ(check["passed"], true) << check;
  EXPECT_EQ(check["sizes_run"].size(), 3);

  const json t5 = Load({{"model", "T5ForConditionalGeneration"}, {"batch", 1}, {"seq", 8}});
  EXPECT_EQ(t5["parameters"], 60'506'624) << t5;
  EXPECT_EQ(t5["case"]["model"], "T5Small");
  EXPECT_EQ(Load({{"model", "rexnet100"}})["unknown_model"], true);
  EXPECT_EQ(Ask({{"op", "dance"}})["error"], "unsupported");
}

TEST_F(PythonWorker, UsesTheGivenWeightsAndInputs) {
  RunPython(R"(
import timm, torch
from safetensors.torch import save_file
network, image = timm.create_model("rexnet_100"), torch.randn(4, 3, 64, 64)
torch.optim.swa_utils.update_bn([image], network)
save_file(network.state_dict(), "weights")
save_file({"input": image}, "inputs")
save_file({"output": network.eval()(image)}, "expected")
save_file({**network.state_dict(), "head.fc.bias": torch.full([1000], torch.nan)}, "broken")
)");
  json of = {{"model", "rexnet_100"}, {"weights", File("weights")}, {"inputs", File("inputs")}};
  EXPECT_EQ(Load(of)["case"]["batch"], 4);
  Ask({{"op", "save_outputs"}, {"path", File("found")}});
  EXPECT_EQ(RunPython(R"(
from safetensors.numpy import load_file
found, expected = (load_file(name)["output"] for name in ("found", "expected"))
print((found - expected).std() < 1e-3 * expected.std()))"),
            "True\n");

  of["weights"] = File("broken");
  Load(of);
  EXPECT_EQ(Ask({{"op", "check"}})["passed"], false);
  of["weights"] = File("inputs");
  EXPECT_THAT(Load(of).dump(), HasSubstr("has no tensor 'stem.conv.weight'"));
}

TEST_F(PythonWorker, APeersProcessHoldsNothingOfTheOnnxPackage) {
  WriteFileAtomically(File("m.onnx"), TinyOnnx());
  const json described = AskInstalledWorker(
      {{"op", "describe"}, {"case", {{"model", File("m.onnx")}}}}, {}, "describing");
  const json loaded =
      Load({{"model", File("m.onnx")}, {"backend", "onnxruntime"}, {"feeds", described["feeds"]}});
  ASSERT_EQ(loaded["ok"], true) << loaded;
  EXPECT_TRUE(loaded["load_s"].is_number());
  EXPECT_THAT(loaded["modules"].dump(), HasSubstr("/onnxruntime/"));
  EXPECT_THAT(loaded["modules"].dump(), testing::Not(HasSubstr("/onnx/")));
}

}  // namespace
}  // namespace nightbench
