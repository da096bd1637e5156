// The limits of docs/limits.md that the native worker keeps, through the real program under caps.
#include <fmt/format.h>
#include <onnx/defs/parser.h>

#include <fstream>

#include "tests/engine/support.h"

namespace nightbench::testing {
namespace {

using nlohmann::json;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class WorkerLimits : public ::testing::Test {
 protected:
  void SetUp() override {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "AddressSanitizer reserves terabytes of addresses, so they cannot be capped";
#endif
  }

  // With 2,000 MB of addresses and 20 s of processor time.
  Outcome Capped(const std::string& arguments) const {
    return Shell(fmt::format(
        "cd '{}'; ulimit -v 2048000; ulimit -t 20; NIGHTBENCH_LOCK=lock '{}/nightbench' {} 2>&1",
        scratch_ / "", NIGHTBENCH_BIN_DIR, arguments));
  }

  std::string ReasonForOom(const std::string& arguments) const {
    const Outcome outcome = Capped("run --threads 1 --json " + arguments);
    EXPECT_EQ(outcome.status, 1) << outcome.output;
    EXPECT_EQ(outcome.json()["status"], "oom");
    return outcome.json()["reason"];
  }

  static onnx::ModelProto Parse(const std::string& graph) {
    onnx::ModelProto model;
    const std::string text = R"(<ir_version: 10, opset_import: ["" : 18]> g )" + graph;
    EXPECT_TRUE(onnx::OnnxParser::Parse(model, text.c_str()).IsOK()) << graph;
    return model;
  }

  // Zeros follow the text, up to `size`, and take no room on the disk.
  void Write(const std::string& name, const std::string& text, uintmax_t size = 0) const {
    std::ofstream(scratch_ / name, std::ios::binary) << text;
    if (size > 0) std::filesystem::resize_file(scratch_ / name, size);
  }

  std::string Refusal(const std::string& graph) const {
    Write("m.onnx", Parse(graph).SerializeAsString());
    const Outcome outcome = Capped("run m.onnx --threads 1");
    EXPECT_EQ(outcome.status, 2) << outcome.output;
    return outcome.output;
  }

  static std::string Safetensors(const std::string& header) {
    const uint64_t size = header.size();
    return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header;
  }

  Scratch scratch_;
};

TEST_F(WorkerLimits, ACaseThatCannotFitIsRefusedWithWhatItNeeds) {
  // 10,000 images of 3 x 224 x 224 floats alone take 5,742 MB.
  EXPECT_THAT(ReasonForOom("rexnet_100 --batch 10000"),
              ContainsRegex("needs at least 5[78].. MB to run, and [0-9]+ MB are available"));
  EXPECT_THAT(ReasonForOom("hf_T5_large --seq 16"), ContainsRegex("at least 28.. MB to run"));
  EXPECT_THAT(ReasonForOom("rexnet_100 --batch 500"), HasSubstr("MB to check its accuracy"));
  EXPECT_THAT(ReasonForOom("rexnet_100 --batch 500 --backend eager"), HasSubstr("MB to run"));
}

TEST_F(WorkerLimits, AFileThatCannotFitIsNotRead) {
  onnx::ModelProto model =
      Parse("(float[1] x) => (float[1] y) <float[1] w = {0}> { y = Add(x, w) }");
  onnx::TensorProto& weights = *model.mutable_graph()->mutable_initializer(0);
  weights.set_data_location(onnx::TensorProto::EXTERNAL);
  weights.add_external_data()->set_key("location");
  weights.mutable_external_data(0)->set_value("weights");
  Write("m.onnx", model.SerializeAsString());
  Write("weights", "", uintmax_t{5000} << 20);
  EXPECT_THAT(ReasonForOom("m.onnx"), HasSubstr("at least 5001 MB to read the model"));

  Write("inputs", Safetensors(R"({"input": {"dtype": "F32", "shape": [1073741824],
                                  "data_offsets": [0, 4294967296]}})"),
        uintmax_t{5} << 30);
  EXPECT_THAT(ReasonForOom("alexnet --inputs inputs"), HasSubstr("4096 MB to read the inputs"));
}

TEST_F(WorkerLimits, OfAnOnnxModel) {
  Write("m.onnx", "", uintmax_t{2} << 30);
  EXPECT_THAT(Capped("run m.onnx").output, HasSubstr("limit of 2 GB"));
  for (const char* shape :
       {"2097152, 2097152", "0, 4294967296, 4294967296", "1,1,1,1,1,1,1,1,1,1,1,1,1"}) {
    EXPECT_THAT(Refusal(fmt::format("(float[{}] x) => (float[1] y) {{ y = Relu(x) }}", shape)),
                HasSubstr("over the limit of 2^40 elements or of 12 axes"));
  }
  Write("m.onnx",
        Parse("(float[n, 1048576] x) => (float[n, m] y) { y = Relu(x) }").SerializeAsString());
  EXPECT_THAT(ReasonForOom("m.onnx --batch 1024"), HasSubstr("at least 8192 MB to run"));
}

TEST_F(WorkerLimits, ASizeThatDoublesItsSpellingAtEachStepIsFixedInstead) {
  std::string steps;
  for (int i = 0; i < 60; ++i) steps += fmt::format("s{0} = Mul(s{1}, s{1})\n", i + 1, i);
  Write("m.onnx",
        Parse("(float[n] x) => (float[m] y) { s0 = Shape(x)\n" + steps + "y = Expand(x, s60) }")
            .SerializeAsString());
  const Outcome outcome = Capped("run m.onnx --threads 1 --shape dynamic --json");
  EXPECT_THAT(outcome.json()["reason"].get<std::string>(), HasSubstr("too involved"));
}

TEST_F(WorkerLimits, OfASafetensorsHeader) {
  for (const auto& [size, cause] : {std::pair(17 << 20, "limit of 16 MB"),
                                    {15 << 20, "limit of a million objects and lists"}}) {
    Write("inputs", Safetensors(R"({"input":)" + std::string(size, '[')));
    EXPECT_THAT(Capped("run alexnet --threads 1 --inputs inputs").output, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace nightbench::testing
