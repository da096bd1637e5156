// The built-in models' sizes, seeded weights and limits, and the rule for Reformer's hashing.
#include <fmt/format.h>

#include <cmath>

#include "engine/program/program.h"
#include "engine/program/slicing.h"
#include "engine/verify/choices.h"
#include "engine/verify/error.h"
#include "models/builtin/builtin.h"
#include "models/inputs.h"
#include "tests/engine/pass_cases.h"
#include "tests/engine/support.h"

namespace nightbench::engine {
namespace {

using namespace models;
using ::testing::AllOf;
using testing::FailsWith;
using ::testing::Gt;
using ::testing::Lt;

// As timm 1.0.27, torchvision 0.28 and transformers 5.17 count them, for one sample.
struct Facts {
  std::string model;
  int64_t parameters;
  double gflop;
};

void PrintTo(const Facts& facts, std::ostream* out) { *out << facts.model; }

const Facts kFacts[] = {
    {"rexnet_100", 4'796'873, 0.797},
    {"pnasnet5large", 86'057'668, 49.88},
    {"T5Small", 60'506'624, 123.9},
    {"Reformer", 5'975'872, 58.92},
    {"hf_T5_base", 222'903'552, 912.8},
    {"hf_T5_large", 737'668'096, 755.2},
    {"alexnet", 61'100'840, 1.428},
    {"densenet121", 7'978'856, 5.668},
    {"mnasnet1_0", 4'383'312, 0.629},
    {"mobilenet_v2", 3'504'872, 0.602},
    {"mobilenet_v3_large", 5'483'032, 0.433},
    {"opacus_cifar10", 11'181'642, 0.07404},
    {"pytorch_stargan", 8'430'528, 19.92},
    {"resnet18", 11'689'512, 3.628},
    {"resnet50", 25'557'032, 8.178},
    {"resnext50_32x4d", 25'028'904, 8.461},
    {"shufflenet_v2_x1_0", 2'278'604, 0.290},
    {"squeezenet1_1", 1'235'496, 0.698},
    {"Super_SloMo", 47'245'737, 302.2},
    {"timm_resnest", 10'611'688, 5.499},
    {"vgg16", 138'357'544, 30.94},
};

Graph SeededGraph(const Model& model) {
  SeededWeights weights;
  return BuildGraph(model, weights).graph;
}

Tensor SampleOf(const Tensor& batch, int64_t sample) {
  return {batch.dtype, batch.layout.Sliced(0, sample, 1), batch.storage};
}

double RmsOf(const Tensor& tensor) {
  double squares = 0;
  for (const double value : std::span(tensor.data<float>(), tensor.elements())) {
    squares += value * value;
  }
  return std::sqrt(squares / tensor.elements());
}

class Builtin : public ::testing::TestWithParam<Facts> {
 protected:
  const Model& model_ = *FindBuiltin(GetParam().model);
};

TEST(Builtins, AreAllTested) { EXPECT_EQ(BuiltinModels().size(), std::size(kFacts)); }

TEST_P(Builtin, HasItsLibrarysCountsAndFixesNoSize) {
  AbsentWeights weights;
  const ModelGraph built = BuildGraph(model_, weights);
  EXPECT_EQ(built.parameters, GetParam().parameters);
  EXPECT_NEAR(CountGflop(built.graph, NominalSizes(model_, 1, std::nullopt)) / GetParam().gflop, 1,
              1e-3);
  EXPECT_EQ(built.graph.specialization(), std::nullopt);
  // A loss is a mean over the batch.
  EXPECT_EQ(SamplesAreIndependent(built.graph), model_.name != "Super_SloMo");
}

TEST_P(Builtin, SeededWeightsKeepTheScaleAndTheInputMatters) {
  if (model_.name == "hf_T5_large" && std::getenv("NIGHTBENCH_PYTHON") == nullptr) {
    GTEST_SKIP() << "its weights take 3 GB, so it runs only with the tests that need Python";
  }
  Graph graph = SeededGraph(model_);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op->flops != nullptr)
      graph.AddOutput(fmt::format("{} {}", graph[id].name, id), id);
  }
  const Sizes sizes = SmallSizes(model_, {});
  const NamedTensors outputs =
      Program(std::move(graph), sizes, {Backend::kEager}).Run(SeededInputs(model_, sizes));
  for (const auto& [name, output] : outputs) {
    if (name == "loss") continue;
    for (const int64_t sample : {0, 1}) {
      EXPECT_THAT(RmsOf(SampleOf(output, sample)), AllOf(Gt(0.02), Lt(50))) << name;
    }
  }
  const Tensor& output = outputs.at("output");
  EXPECT_GT(RelativeError({{"", SampleOf(output, 0)}}, NamedTensors{{"", SampleOf(output, 1)}}),
            0.05);
}

INSTANTIATE_TEST_SUITE_P(Models, Builtin, ::testing::ValuesIn(kFacts),
                         ::testing::PrintToStringParamName());

class Checked : public ::testing::TestWithParam<std::string> {};

TEST_P(Checked, InAmpWithDynamicShapes) {
  const std::vector<nlohmann::json> replies =
      testing::AskWorker({testing::Load({{"model", GetParam()},
                                         {"precision", "amp"},
                                         {"shape", "dynamic"},
                                         {"batch", 1},
                                         {"seq", 128}}),
                          {{"op", "check"}}});
  EXPECT_EQ(replies.at(1).value("passed", false), true) << replies[0] << replies[1];
  EXPECT_EQ(replies[1]["sizes_run"].size(), 3);
}

INSTANTIATE_TEST_SUITE_P(Models, Checked,
                         ::testing::Values("Reformer", "pytorch_stargan", "opacus_cifar10",
                                           "shufflenet_v2_x1_0", "mobilenet_v3_large"),
                         [](const auto& model) { return model.param; });

TEST(Builtins, RefuseSizesThatTheyCannotTake) {
  const Model& reformer = *FindBuiltin("Reformer");
  for (const auto& [length, reason] :
       {std::pair(64, "at least 128"), {200, "a multiple of 64"}, {4160, "at most 4096"}}) {
    EXPECT_THAT([&] { RequireAllowed(reformer, NominalSizes(reformer, 1, length)); },
                FailsWith(reason));
  }
  EXPECT_THAT([] { RequireAllowed(*FindBuiltin("Super_SloMo"), {{"height", 64}, {"width", 70}}); },
              FailsWith("Super_SloMo needs a width that is a multiple of 32, not 70"));
  EXPECT_EQ(
      testing::AskWorker({testing::Load({{"model", "Reformer"}, {"seq", 200}})}).at(0)["status"],
      "model_fail_to_load");
}

TEST(Reformer, AllOfItsAttentionIsFused) {
  AbsentWeights weights;
  Graph graph = BuildGraph(*FindBuiltin("Reformer"), weights).graph;
  EXPECT_EQ(FuseAttention(graph), 6);
  EXPECT_EQ(FuseMirroredArgMax(graph), 3);
}

TEST(Reformer, AWrongBucketIsNoNearTieAndChangesTheOutput) {
  const Model& model = *FindBuiltin("Reformer");
  const Graph graph = SeededGraph(model);
  const Sizes sizes = NominalSizes(model, 1, 256);
  NamedTensors inputs = SeededInputs(model, sizes);
  NamedTensors shown = Program(ShowChoices(graph), sizes, {}).Run(inputs);
  const NamedTensors free{*shown.find("output")};
  shown.erase("output");
  inputs.insert(shown.begin(), shown.end());

  Program following(TakeChoices(graph), sizes, {Backend::kEager});
  NamedTensors outputs = following.Run(inputs);
  EXPECT_LT(ExtractShortfall(outputs, inputs), kFp32Limit);
  EXPECT_LT(RelativeError(outputs, free), kFp32Limit);

  int64_t& bucket = *shown.rbegin()->second.data<int64_t>();
  bucket = (bucket + 64) % 128;
  outputs = following.Run(inputs);
  EXPECT_GT(ExtractShortfall(outputs, inputs), 1);
  EXPECT_GT(RelativeError(outputs, free), kFp32Limit);
}

}  // namespace
}  // namespace nightbench::engine
