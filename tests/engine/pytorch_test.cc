// The built-in models against timm, torchvision and transformers, on the same weights and inputs.
// With NIGHTBENCH_PYTHON the whole outputs are compared, and NIGHTBENCH_RECORD=1 then stores a
// slice of PyTorch's in recorded/. Those slices guard the models where there is no Python.
#include <fmt/ranges.h>

#include <fstream>

#include "engine/program/program.h"
#include "engine/verify/choices.h"
#include "engine/verify/error.h"
#include "models/builtin/builtin.h"
#include "models/inputs.h"
#include "tests/engine/support.h"

namespace nightbench::models {
namespace {

using namespace engine;
using nlohmann::json;

struct Comparison {
  std::string model;
  Sizes sizes;
  // A real checkpoint on Hugging Face, if there is one to try.
  std::string checkpoint{};
};

void PrintTo(const Comparison& comparison, std::ostream* out) { *out << comparison.model; }

// Sides that no stride divides.
const Sizes kRagged{{kBatch, 2}, {"height", 75}, {"width", 94}};

const Comparison kComparisons[] = {
    {"rexnet_100", {{kBatch, 2}, {"height", 224}, {"width", 224}}},
    // Long enough for every bucket of the position bias.
    {"T5Small", {{kBatch, 1}, {kSeq, 150}, {"decoder_seq", 135}}, "google-t5/t5-small"},
    {"hf_T5_base", {{kBatch, 1}, {kSeq, 19}, {"decoder_seq", 12}}},
    {"hf_T5_large", {{kBatch, 1}, {kSeq, 19}, {"decoder_seq", 12}}},
    {"Reformer", {{kBatch, 1}, {kSeq, 320}}},
    {"resnet18", kRagged, "timm/resnet18.a1_in1k"},
    {"resnet50", kRagged, "timm/resnet50.a1_in1k"},
    {"resnext50_32x4d", kRagged},
    {"opacus_cifar10", kRagged},
    {"timm_resnest", kRagged},
    {"pnasnet5large", kRagged},
    {"densenet121", kRagged},
    {"mnasnet1_0", kRagged},
    {"mobilenet_v2", kRagged},
    {"mobilenet_v3_large", kRagged},
    {"shufflenet_v2_x1_0", kRagged},
    {"squeezenet1_1", kRagged},
    {"vgg16", kRagged},
    {"alexnet", {{kBatch, 2}, {"height", 131}, {"width", 260}}},
    {"pytorch_stargan", {{kBatch, 2}, {"height", 30}, {"width", 41}}},
    {"Super_SloMo", {{kBatch, 2}, {"height", 32}, {"width", 64}}},
};

// Seeded weights that remember what they gave out.
class KeptWeights : public SeededWeights {
 public:
  Tensor Get(const WeightRequest& request) override {
    return kept[request.name] = SeededWeights::Get(request);
  }
  NamedTensors kept;
};

// One element from each of 128 equal parts of the output.
std::vector<float> SliceOf(const Tensor& output) {
  std::vector<float> slice(128);
  const int64_t size = output.elements();
  for (int64_t i = 0; i < std::ssize(slice); ++i)
    slice[i] = output.At<float>((i * size + i * 1000003 % size) / std::ssize(slice));
  return slice;
}

class AgainstPyTorch : public ::testing::TestWithParam<Comparison> {
 protected:
  // Expects every native backend's outputs, seen through `view`, to match. A model that hashes
  // goes on with any buckets that are among those expected, and must find them the best.
  static void ExpectNativeBackendsGive(
      NamedTensors expected, Graph graph, NamedTensors inputs,
      const std::function<Tensor(const Tensor&)>& view = std::identity()) {
    const auto is_buckets = [](const auto& output) { return output.second.dtype == DType::kInt64; };
    std::ranges::copy_if(expected, std::inserter(inputs, inputs.end()), is_buckets);
    if (std::erase_if(expected, is_buckets) > 0) graph = TakeChoices(std::move(graph));
    for (const Backend backend : {Backend::kEager, Backend::kCompiled, Backend::kOneDnn}) {
      NamedTensors outputs = Program(graph, graph.SizesOf(inputs), {backend}).Run(inputs);
      EXPECT_LT(ExtractShortfall(outputs, inputs), kFp32Limit);
      outputs["output"] = view(outputs.at("output"));
      const double error = RelativeError(outputs, expected);
      EXPECT_LT(error, kFp32Limit) << "backend " << static_cast<int>(backend);
      fmt::print("error of backend {}: {:.1e}\n", static_cast<int>(backend), error);
    }
  }

  NamedTensors RunPyTorch(const std::string& weights, const NamedTensors& inputs) const {
    WriteSafetensors(scratch_ / "inputs", inputs);
    const json load{{"model", model_.name},
                    {"backend", "torch-eager"},
                    {"weights", weights},
                    {"inputs", scratch_ / "inputs"}};
    for (const json& reply : testing::AskWorker(
             {testing::Load(load), {{"op", "save_outputs"}, {"path", scratch_ / "outputs"}}},
             fmt::format("'{}' '{}/scripts/python_worker'", python_, NIGHTBENCH_SOURCE_DIR))) {
      EXPECT_EQ(reply["ok"], true) << reply["error"];
    }
    SafetensorsFile file(scratch_ / "outputs");
    NamedTensors outputs;
    for (const std::string& name : file.Names()) outputs[name] = file.Read(name);
    return outputs;
  }

  const Model& model_ = *FindBuiltin(GetParam().model);
  const NamedTensors inputs_ = SeededInputs(model_, GetParam().sizes);
  const std::string recording_ =
      NIGHTBENCH_SOURCE_DIR "/tests/engine/recorded/" + model_.name + ".json";
  const char* python_ = std::getenv("NIGHTBENCH_PYTHON");
  testing::Scratch scratch_;
};

TEST_P(AgainstPyTorch, SeededWeightsGiveTheRecordedSlice) {
  if (model_.name == "hf_T5_large" && python_ == nullptr) {
    GTEST_SKIP() << "its weights take 3 GB, so it runs only with the tests that need Python";
  }
  const auto recorded = json::parse(std::ifstream(recording_)).get<std::vector<float>>();
  SeededWeights weights;
  ExpectNativeBackendsGive({{"output", Tensor::Of({std::ssize(recorded)}, recorded)}},
                           BuildGraph(model_, weights).graph, inputs_, [&](const Tensor& output) {
                             return Tensor::Of({std::ssize(recorded)}, SliceOf(output));
                           });
}

TEST_P(AgainstPyTorch, SeededWeightsGiveTheSameOutput) {
  if (python_ == nullptr) GTEST_SKIP() << "NIGHTBENCH_PYTHON is not set";
  KeptWeights weights;
  const Graph graph = BuildGraph(model_, weights).graph;
  WriteSafetensors(scratch_ / "weights", weights.kept);
  const NamedTensors expected = RunPyTorch(scratch_ / "weights", inputs_);
  ExpectNativeBackendsGive(expected, graph, inputs_);
  if (std::getenv("NIGHTBENCH_RECORD") != nullptr) {
    std::ofstream(recording_) << fmt::format("[{}]\n",
                                             fmt::join(SliceOf(expected.at("output")), ", "));
  }
}

TEST(Builtins, AreAllCompared) { EXPECT_EQ(BuiltinModels().size(), std::size(kComparisons)); }

class RealCheckpoint : public AgainstPyTorch {};

TEST_P(RealCheckpoint, GivesTheSameOutputAtTheDefaultSize) {
  if (python_ == nullptr) GTEST_SKIP() << "NIGHTBENCH_PYTHON is not set";
  if (std::getenv("NIGHTBENCH_TEST_DOWNLOADS") == nullptr)
    GTEST_SKIP() << "NIGHTBENCH_TEST_DOWNLOADS is not set";
  const testing::Outcome download = testing::Shell(fmt::format(
      R"py('{}' -c 'import huggingface_hub as hub; print(hub.hf_hub_download("{}", "model.safetensors"), end="")')py",
      python_, GetParam().checkpoint));
  if (download.status != 0) GTEST_SKIP() << GetParam().checkpoint << " cannot be downloaded";
  const NamedTensors inputs = SeededInputs(model_, NominalSizes(model_, 1, std::nullopt));
  CheckpointWeights weights(download.output);
  ExpectNativeBackendsGive(RunPyTorch(download.output, inputs), BuildGraph(model_, weights).graph,
                           inputs);
}

std::vector<Comparison> WithCheckpoints() {
  std::vector<Comparison> comparisons(std::begin(kComparisons), std::end(kComparisons));
  std::erase_if(comparisons,
                [](const Comparison& comparison) { return comparison.checkpoint.empty(); });
  return comparisons;
}

INSTANTIATE_TEST_SUITE_P(Models, AgainstPyTorch, ::testing::ValuesIn(kComparisons),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Models, RealCheckpoint, ::testing::ValuesIn(WithCheckpoints()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace nightbench::models
