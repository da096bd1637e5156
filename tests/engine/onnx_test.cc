// ONNX files, written in ONNX's text format, through the real worker and the real program.
#include <fmt/ranges.h>
#include <onnx/defs/parser.h>

#include <fstream>
#include <random>

#include "models/files/safetensors.h"
#include "tests/engine/support.h"

namespace nightbench::testing {
namespace {

using engine::Tensor;
using nlohmann::json;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// An embedding, a masked mean and a classifier.
constexpr const char* kPooler = R"(
  (int64[n, tokens] ids, int64[n, tokens] attention_mask) => (float[n, 2] logits)
  <float[3, 2] table = {1, 2, 3, 4, 5, 7}, float[2, 2] w = {1, 0, 1, -1}, int64[1] one = {1}, int64[1] two = {2}> {
    rows = Gather(table, ids)
    flags = Cast<to = 1>(attention_mask)
    column = Unsqueeze(flags, two)
    kept = Mul(rows, column)
    sum = ReduceSum<keepdims = 0>(kept, one)
    logits = Gemm<transB = 1>(sum, w)
  })";

std::string Read(const std::string& path) {
  std::ifstream stream(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

class Onnx : public ::testing::Test {
 protected:
  static onnx::ModelProto Parse(const std::string& graph, int opset = 18) {
    onnx::ModelProto model;
    const std::string text =
        fmt::format(R"(<ir_version: 10, opset_import: ["" : {}, "mine" : 1]> g {})", opset, graph);
    const auto status = onnx::OnnxParser::Parse(model, text.c_str());
    if (!status.IsOK()) throw std::runtime_error(status.ErrorMessage());
    return model;
  }

  std::string Write(const std::string& bytes, const std::string& name = "model.onnx") {
    std::ofstream(scratch_ / name, std::ios::binary) << bytes;
    return scratch_ / name;
  }

  std::string Save(const std::string& graph, int opset = 18,
                   const std::string& name = "model.onnx") {
    return Write(Parse(graph, opset).SerializeAsString(), name);
  }

  static json Ask(const char* op, const std::string& path, json settings = json::object()) {
    settings["model"] = path;
    return AskWorker({{{"op", op}, {"case", settings}}})[0];
  }

  static std::string ErrorOf(const std::string& path, const json& settings = json::object()) {
    return Ask("load", path, settings).value("error", "it loaded");
  }

  std::vector<float> Compute(const std::string& path, const engine::NamedTensors& inputs,
                             const std::string& output = "y") {
    models::WriteSafetensors(scratch_ / "in", inputs);
    for (const json& reply :
         AskWorker({{{"op", "load"}, {"case", {{"model", path}, {"inputs", scratch_ / "in"}}}},
                    {{"op", "save_outputs"}, {"path", scratch_ / "out"}}})) {
      if (reply["ok"] != true) throw std::runtime_error(reply.dump());
    }
    const Tensor result = models::SafetensorsFile(scratch_ / "out").Read(output);
    return {result.data<float>(), result.data<float>() + result.elements()};
  }

  // y = x + w, with w at this place.
  std::string WithExternalData(const std::string& location, const std::string& offset = "4") {
    onnx::ModelProto model =
        Parse("(float[2] x) => (float[2] y) <float[2] w = {0, 0}> { y = Add(x, w) }");
    onnx::TensorProto& weights = *model.mutable_graph()->mutable_initializer(0);
    weights.clear_float_data();
    weights.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] :
         {std::pair("location", location), {"offset", offset}, {"length", "8"}}) {
      auto& entry = *weights.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    std::filesystem::create_directories(scratch_ / "inner");
    return Write(model.SerializeAsString(), "inner/model.onnx");
  }

  std::string WriteFloats(const std::vector<float>& values, const std::string& name) {
    return Write({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)},
                 name);
  }

  Scratch scratch_;
};

TEST_F(Onnx, Int32WrapsAround) {
  const auto result_of = [&](const std::string& nodes) {
    const std::string path = Save(fmt::format(
        R"((int32[4] x) => (float[4] y) <int32 a = {{1640531527}}, int32 b = {{1000}}, int32 zero = {{0}}> {{
             {}
             rest = Mod(p, b)
             y = Cast<to = 1>(rest) }})",
        nodes));
    const json check = AskWorker({Load({{"model", path}}), {{"op", "check"}}})[1];
    EXPECT_EQ(check["passed"], true) << check;
    return Compute(path, {{"x", Tensor::Of<int64_t>({4}, {1003, 2006, 3009, 4012})}});
  };
  EXPECT_THAT(result_of("p = Mul(x, a)"), ElementsAre(213, 426, 639, 852));
  EXPECT_THAT(result_of("s = Add(x, a) p = Add(s, a)"), ElementsAre(761, 764, 767, 770));
  EXPECT_THAT(result_of("s = Add(x, a) p = CumSum(s, zero)"), ElementsAre(530, 767, 303, 546));
  EXPECT_THAT(result_of("s = Add(x, a) p = Mul(s, s)"), ElementsAre(100, 553, 728, 217));
}

TEST_F(Onnx, ComputesWhatTheFileSays) {
  EXPECT_THAT(Compute(Save(kPooler),
                      {{"ids", Tensor::Of<int64_t>({2, 2}, {0, 2, 1, 2})},
                       {"attention_mask", Tensor::Of<int64_t>({2, 2}, {1, 1, 1, 0})}},
                      "logits"),
              ElementsAre(6, -3, 3, -1));
}

TEST_F(Onnx, InlinesFunctionsAndFollowsAKnownBranch) {
  const std::string path = Save(R"((float[n, 2] x) => (float[n, 2] y) {
      width = Shape<start = 1>(x)
      two = Constant<value_ints = [2]>()
      is_two = Equal(width, two)
      y = If(is_two) <then_branch = a () => (float[n, 2] t) { t = mine.Twice(x) },
                      else_branch = b () => (float[n, 2] e) { e = Neg(x) }>
    }
    <domain: "mine", opset_import: ["" : 18]> Twice (a) => (b) { b = Add(a, a) })");
  EXPECT_THAT(Compute(path, {{"x", Tensor::Of<float>({1, 2}, {1, 3})}}), ElementsAre(2, 6));
}

TEST_F(Onnx, KeepsTheMeaningOfAnOlderOpset) {
  const char* graph = "(float[1, 2, 2] x) => (float[1, 2, 2] y) { y = Softmax<axis = 1>(x) }";
  const engine::NamedTensors zeros{{"x", Tensor::Of<float>({1, 2, 2}, {0, 0, 0, 0})}};
  EXPECT_THAT(Compute(Save(graph, 11), zeros), ::testing::Each(0.25F));
  EXPECT_THAT(Compute(Save(graph, 13), zeros), ::testing::Each(0.5F));
  EXPECT_THAT(ErrorOf(Save(graph, 9)), HasSubstr("Softmax as it was before opset 11"));
  EXPECT_THAT(ErrorOf(Save(graph, 99)), HasSubstr("opset 99 is newer"));
}

TEST_F(Onnx, ResizesToTheNearestPixelAsRuntimesDo) {
  const std::string path = Save(R"((float[1, 1, 1, 10] x) => (float[1, 1, 1, 6] y)
    <float[4] scales = {1, 1, 1, 0.6}> {
      y = Resize<mode = "nearest", nearest_mode = "floor", coordinate_transformation_mode = "asymmetric">(x, "", scales)
    })");
  const std::vector<float> ramp = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  EXPECT_THAT(Compute(path, {{"x", Tensor::Of({1, 1, 1, 10}, ramp)}}),
              ElementsAre(0, 1, 3, 5, 6, 8));
}

TEST_F(Onnx, CountsASymbolicPositionFromTheEndAndAcceptsMaskedLogits) {
  const std::string path = Save(R"((float[n, tokens] x) => (float[n, tokens] y)
    <int64[1] end = {1000000}, int64[1] length = {600}, float floor = {-1}, float zero = {0}> {
      table = ConstantOfShape<value = float[1] {2}>(length)
      count = Shape<start = 1>(x)
      start = Neg(count)
      tail = Slice(table, start, end)
      sum = Add(x, tail)
      masked = Div(floor, zero)
      hidden = Less(x, zero)
      y = Where(hidden, masked, sum)
    })");
  const json subject{{"model", path}, {"shape", "dynamic"}};
  const auto replies = AskWorker({{{"op", "load"}, {"case", subject}}, {{"op", "check"}}});
  EXPECT_EQ(replies[1]["passed"], true) << replies[0] << replies[1];
}

TEST_F(Onnx, ChoosesSizesAndRanges) {
  const json plain = Ask("describe", Save(kPooler))["feeds"];
  EXPECT_EQ(plain[0]["shapes"], json({{1, 128}, {2, 7}, {3, 37}}));
  EXPECT_EQ(plain[0]["range"], json({0, 2}));
  EXPECT_EQ(plain[1]["range"], json({1, 1}));
  const json set = Ask("describe", Save(kPooler),
                       {{"dims", {{"n", 4}, {"tokens", 9}}}, {"ranges", {{"ids", {1, 1}}}}});
  EXPECT_EQ(set["case"]["batch"], 4);
  EXPECT_EQ(set["feeds"][0]["shapes"][0], json({4, 9}));
  EXPECT_EQ(set["feeds"][0]["range"], json({1, 1}));
  EXPECT_THAT(ErrorOf(Save(kPooler), {{"dims", {{"token", 9}}}}),
              HasSubstr("named token; it has n, tokens"));
  EXPECT_THAT(ErrorOf(Save(kPooler), {{"dims", {{"n", 4}}}, {"batch", 2}}),
              HasSubstr("two different sizes"));
  EXPECT_THAT(ErrorOf(Save(kPooler), {{"ranges", {{"ids", {2, 1}}}}}),
              HasSubstr("cannot range from 2 to 1"));
}

TEST_F(Onnx, TellsTheBatchFromOtherLeadingDimensions) {
  const auto shapes = [&](const std::string& inputs, const json& settings) {
    const json reply = Ask("describe", Save(inputs + " => (float[m] y) { y = Relu(a) }"), settings);
    json timed;
    for (const json& feed : reply.at("feeds")) timed.push_back(feed["shapes"][0]);
    return timed.dump();
  };
  EXPECT_EQ(shapes("(float[seq, batch, 4] a)", {{"batch", 8}, {"seq", 16}}), "[[16,8,4]]");
  const char* two = "(float[queries, 4] a, float[docs, 4] b)";
  EXPECT_EQ(shapes(two, {{"batch", 3}}), "[[3,4],[3,4]]");
  EXPECT_EQ(shapes(two, {{"dims", {{"queries", 4}, {"docs", 100}}}}), "[[4,4],[100,4]]");
  models::WriteSafetensors(scratch_ / "in",
                           {{"a", Tensor::Of<float>({1, 4}, std::vector(4, 0.F))},
                            {"b", Tensor::Of<float>({2, 4}, std::vector(8, 0.F))}});
  EXPECT_EQ(shapes(two, {{"inputs", scratch_ / "in"}}), "[[1,4],[2,4]]");
}

// ONNX lets two branches give one name to values of different types.
TEST_F(Onnx, KeepsTheTypesOfBranchesApart) {
  const std::string path = Save(R"((float[2] x) => (float[2] y) <bool yes = {1}> {
      y = If(yes) <then_branch = a () => (float[2] t) { v = Cast<to = 7>(x) w = Cast<to = 9>(v) t = Cast<to = 1>(w) },
                   else_branch = b () => (float[2] e) { v = Cast<to = 9>(x) e = Cast<to = 1>(v) }> })");
  EXPECT_THAT(Compute(path, {{"x", Tensor::Of<float>({2}, {0, 5})}}), ElementsAre(0, 1));
}

TEST_F(Onnx, AddsUpADimensionThatIsNamedAsASum) {
  const std::string path = Save(
      R"((float[n, past_length] a, float[n, 1] b, float[n, "past_length + 1"] c) => (float[n, m] y) {
      both = Concat<axis = 1>(a, b)
      y = Add(both, c) })");
  EXPECT_EQ(Ask("describe", path, {{"seq", 40}})["feeds"][2]["shapes"],
            json({{1, 41}, {2, 8}, {3, 38}}));
}

TEST_F(Onnx, SaysWhenADynamicCaseIsNotDynamic) {
  const char* traced =
      "(float[n, 6] x) => (float[2, 2, 3] y) <int64[3] s = {2, 2, 3}> { y = Reshape(x, s) }";
  EXPECT_EQ(Ask("load", Save(traced), {{"batch", 2}})["ok"], true);
  EXPECT_EQ(Ask("load", Save(traced), {{"batch", 2}, {"shape", "dynamic"}})["status"],
            "dynamic_specialized");
  const char* fixed = "(float[2, 6] x) => (float[2, 6] y) { y = Relu(x) }";
  EXPECT_EQ(Ask("load", Save(fixed), {{"shape", "dynamic"}})["status"], "dynamic_specialized");
  EXPECT_THAT(ErrorOf(Save(fixed), {{"batch", 3}}), HasSubstr("the batch is fixed at 2"));
}

TEST_F(Onnx, ReadsExternalDataOnlyFromTheModelsFolder) {
  const std::string path = WithExternalData("weights");
  EXPECT_THAT(ErrorOf(path), HasSubstr("in weights, is missing"));
  WriteFloats({9, 1, 2}, "inner/weights");
  EXPECT_THAT(Compute(path, {{"x", Tensor::Of<float>({2}, {10, 20})}}), ElementsAre(11, 22));
  const json before = Ask("load", path)["workload"];
  WriteFloats({9, 1, 3}, "inner/weights");
  EXPECT_NE(Ask("load", path)["workload"], before);
  EXPECT_THAT(ErrorOf(WithExternalData("weights", "8")), HasSubstr("is truncated"));
  EXPECT_THAT(ErrorOf(WithExternalData("weights", "-4")), HasSubstr("has the offset '-4'"));

  const std::string outside = WriteFloats({9, 1, 2}, "inner2");
  std::filesystem::create_symlink(outside, scratch_ / "inner/link");
  for (const std::string& location : std::vector<std::string>{"../inner2", outside, "link"}) {
    EXPECT_THAT(ErrorOf(WithExternalData(location)), HasSubstr("lies outside the model's folder"));
  }
}

TEST_F(Onnx, NamesWhatIsInconsistent) {
  EXPECT_THAT(ErrorOf(Write("")), HasSubstr("truncated, or is not an ONNX model"));
  EXPECT_THAT(ErrorOf(Write("version https://git-lfs")), HasSubstr("Git LFS pointer"));
  EXPECT_THAT(ErrorOf(Save("(float[2] x) => (float[2] y) { y = Add(x, nowhere) }")),
              AllOf(HasSubstr("inconsistent"), HasSubstr("nowhere")));
  EXPECT_THAT(ErrorOf(Save("(float[2] x, float[3] z) => (float[2] y) { [sum] y = Add(x, z) }")),
              HasSubstr("Add node sum"));
  EXPECT_THAT(ErrorOf(Save("(float[2] x) => (float[2] y) <float[2] w = {1}> { y = Add(x, w) }")),
              HasSubstr("holds 1 values"));
}

TEST_F(Onnx, RefusesAWindowThatIsHugeOrOverNothing) {
  const auto pool = [&](const char* height, const char* stride) {
    return ErrorOf(Save(fmt::format(
        "(float[1, 1, {}, 6] x) => (float[1, 1, h, w] y) {{ y = MaxPool<kernel_shape = [2, 2], "
        "pads = [1, 0, 1, 0], strides = [1, {}]>(x) }}",
        height, stride)));
  };
  EXPECT_THAT(pool("0", "1"), HasSubstr("the image is empty"));
  EXPECT_THAT(pool("2", "4611686018427387904"), HasSubstr("out of range"));
}

TEST_F(Onnx, RefusesFunctionsThatMultiplyWithoutEnd) {
  std::string text = "(float[2] x) => (float[2] y) { y = mine.F40(x) }";
  const char* header = R"(<domain: "mine", opset_import: ["" : 18, "mine" : 1]>)";
  text += fmt::format("{} F0 (a) => (b) {{ b = Neg(a) }}", header);
  for (int level = 1; level <= 40; ++level) {
    text += fmt::format("{0} F{1} (a) => (c) {{ b = mine.F{2}(a) c = mine.F{2}(b) }}", header,
                        level, level - 1);
  }
  EXPECT_THAT(ErrorOf(Save(text)), HasSubstr("over the limit"));
}

TEST_F(Onnx, AnswersForEveryDamagedFile) {
  const std::string whole = Parse(kPooler).SerializeAsString();
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  std::vector<json> requests;
  for (size_t i = 0; i < 2 * whole.size(); ++i) {
    std::string bytes = i < whole.size() ? whole.substr(0, i) : whole;
    if (i >= whole.size()) bytes[i - whole.size()] = static_cast<char>(random());
    requests.push_back(
        {{"op", "load"}, {"case", {{"model", Write(bytes, fmt::format("{}.onnx", i))}}}});
  }
  const std::vector<json> replies = AskWorker(requests);
  ASSERT_EQ(replies.size(), requests.size());
  // The last entry imports a domain that no node uses, so the file is whole without it.
  for (size_t i = 0; i + 10 < whole.size(); ++i) EXPECT_EQ(replies[i]["ok"], false) << i;
}

TEST_F(Onnx, RunsFromTheCommandLine) {
  const Outcome outcome = Nightbench(
      "run " + Save(kPooler, 18, "Pooler.ONNX") +
      " --shape dynamic --batch 4 --dims tokens=50 --ranges ids=0:1 --pair-time 0.01 --json");
  ASSERT_EQ(outcome.status, 0) << outcome.output;
  const json row = outcome.json();
  EXPECT_EQ(row["status"], "pass");
  EXPECT_EQ(row["parameters"], 10);
  EXPECT_EQ(row["sizes_run"].size(), 3);
  EXPECT_EQ(row["sizes_run"][0], json({{"batch", 4}, {"tokens", 50}}));
  EXPECT_EQ(row["model_hash"], Ask("describe", scratch_ / "Pooler.ONNX")["model_hash"]);
}

TEST_F(Onnx, ListsAllThatIsUnsupportedBeforeANight) {
  Save(R"((float[2, 2] x) => (float[2, 2] y) <int64 axis = {0}> {
      [first] a = Det(x)
      [second] b = mine.Mystery(a)
      [third] c = CumSum<reverse = 1>(b, axis)
      [fourth] y = Det(c) })",
       18, "a.onnx");
  Save("(double[2] x) => (double[2] y) { [fifth] y = Abs(x) }", 18, "b.onnx");
  const std::string config =
      Write(R"({"cases": [{"models": ["a.onnx", "b.onnx"]}]})", "night.json");
  const Outcome outcome = Nightbench("nightly --config " + config + " 2>&1");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.output, AllOf(HasSubstr("Det is unsupported: first, fourth"),
                                    HasSubstr("mine.Mystery is unsupported: second"),
                                    HasSubstr("CumSum with reverse=1 is unsupported: third"),
                                    HasSubstr("Abs on double is unsupported: fifth")));
  EXPECT_FALSE(std::filesystem::exists(scratch_ / "results"));
}

TEST_F(Onnx, PairsAModelWithTheOneItReplaced) {
  const std::string config = Write(
      R"({"pair_s": 0.01, "budget_s": 0.1, "snapshot_folder": ".",
      "cases": [{"models": ["model.onnx"], "threads": 1, "baseline": "none",
      "dims": {"tokens": 9}, "ranges": {"ids": [0, 1]}}]})",
      "night.json");
  Save(kPooler);
  const json first = Nightbench("nightly --json --config " + config).json()["rows"][0];
  std::string changed = kPooler;
  Save(changed.replace(changed.find("5, 7"), 4, "5, 8"));
  const json second = Nightbench("nightly --json --config " + config).json()["rows"][0];
  EXPECT_EQ(first["feeds"][0]["shapes"][0], json({1, 9}));
  EXPECT_NE(first["model_hash"], second["model_hash"]);
  EXPECT_EQ(second["paired"], true) << second["notes"];
}

TEST(OnnxDocs, ListTheOperatorsOfTheCode) {
  std::string table;
  std::vector<std::string> plain;
  const json reply = AskWorker({{{"op", "operators"}}})[0];
  for (const json& op : reply["operators"]) {
    std::string attributes = op["attributes"];
    std::ranges::replace(attributes, '|', '/');
    if (attributes.empty() && op["limits"].get<std::string>().empty()) {
      plain.push_back(op["name"]);
    } else {
      table += fmt::format("| {} | {} | {} |\n", op["name"].get<std::string>(), attributes,
                           op["limits"].get<std::string>());
    }
  }
  table += fmt::format("| {} | | |\n", fmt::join(plain, ", "));
  EXPECT_TRUE(Read(NIGHTBENCH_SOURCE_DIR "/docs/onnx.md").find("|---|\n" + table + "\n") !=
              std::string::npos)
      << "The table in docs/onnx.md should be:\n"
      << table;
}

}  // namespace
}  // namespace nightbench::testing
