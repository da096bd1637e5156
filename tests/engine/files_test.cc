#include <fstream>
#include <random>

#include "engine/reference/reference.h"
#include "models/builtin/builtin.h"
#include "models/inputs.h"
#include "tests/engine/support.h"

namespace nightbench::models {
namespace {

using engine::Array;
using engine::NamedTensors;
using engine::SeededFloats;
using engine::Tensor;
using ::testing::ElementsAre;
using testing::FailsWith;
using namespace std::string_literals;

class Files : public ::testing::Test {
 protected:
  void WriteBytes(const std::string& bytes) { std::ofstream(path_, std::ios::binary) << bytes; }

  void WriteFile(const std::string& header, const std::string& data) {
    const uint64_t size = header.size();
    WriteBytes(std::string(reinterpret_cast<const char*>(&size), 8) + header + data);
  }

  void WriteOne(const std::string& dtype, const std::string& shape, const std::string& data) {
    WriteFile(R"({"__metadata__":{"format":"pt"},"x":{"dtype":")" + dtype + R"(","shape":)" +
                  shape + R"(,"data_offsets":[0,)" + std::to_string(data.size()) + "]}}  ",
              data);
  }

  std::vector<double> ReadX() { return Array::Of(SafetensorsFile(path_).Read("x")).values; }

  void LoadCheckpoint(const NamedTensors& tensors) {
    WriteSafetensors(path_, tensors);
    CheckpointWeights weights(path_);
    weights.Get({"shared", {2}, {}, {"head"}});
    weights.Ignore("counter");
    weights.Finish();
  }

  testing::Scratch scratch_;
  std::string path_ = scratch_ / "file.safetensors";
};

TEST_F(Files, NarrowAndWideTypesAreConverted) {
  WriteOne("F16", "[2]", "\x00\x3c\x00\xc1"s);
  EXPECT_THAT(ReadX(), ElementsAre(1, -2.5));
  WriteOne("BF16", "[2]", "\x80\x3f\x20\xc0"s);
  EXPECT_THAT(ReadX(), ElementsAre(1, -2.5));
  WriteOne("F64", "[]", "\0\0\0\0\0\0\x04\xc0"s);
  EXPECT_THAT(ReadX(), ElementsAre(-2.5));
  WriteOne("I32", "[1,1]", "\xfe\xff\xff\xff"s);
  EXPECT_THAT(ReadX(), ElementsAre(-2));
}

TEST_F(Files, FaultsAreNamed) {
  const auto read = [&] { ReadX(); };
  EXPECT_THAT(read, FailsWith("file.safetensors: No such file"));
  WriteBytes("");
  EXPECT_THAT(read, FailsWith("not a safetensors file"));
  WriteBytes("PK\x03\x04 a zip archive, as torch.save writes");
  EXPECT_THAT(read, FailsWith("not a safetensors file"));
  WriteBytes("\xff\xff\xff\xff\xff\xff\xff\xff{}");
  EXPECT_THAT(read, FailsWith("limit of 16 MB"));
  WriteFile(R"({"x":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}})", "1234");
  EXPECT_THAT(read, FailsWith("truncated"));
  WriteFile(R"({"x":{"dtype":"F32"}})", "");
  EXPECT_THAT(read, FailsWith("header is damaged"));
  WriteOne("F8_E4M3", "[1]", "a");
  EXPECT_THAT(read, FailsWith("unsupported type F8_E4M3"));
  for (const char* shape : {"[3]", "[-1,-1]", "[4611686018427387905]"}) {
    WriteOne("F32", shape, "1234");
    EXPECT_THAT(read, FailsWith("x has 4 bytes"));
  }
}

TEST_F(Files, AnyDamageGivesAnErrorOrATensorAndNeverACrash) {
  const Tensor tensor = SeededFloats("x", {3, 4});
  WriteSafetensors(path_, {{"x", tensor}, {"y", engine::SeededIndexes("y", {2}, 9)}});
  EXPECT_EQ(ReadX(), Array::Of(tensor).values);
  std::ifstream in(path_, std::ios::binary);
  const std::string whole(std::istreambuf_iterator<char>(in), {});
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  int refused = 0;
  for (int trial = 0; trial < 400; ++trial) {
    std::string damaged = whole;
    damaged[random() % whole.size()] = "0123456789-[]{},\"\xff"[random() % 18];
    WriteBytes(trial % 4 == 0 ? damaged.substr(0, random() % whole.size()) : damaged);
    try {
      EXPECT_EQ(ReadX().size(), 12);
    } catch (const engine::InvalidModel&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 200);
}

TEST_F(Files, AFailedWriteLeavesNothingBehind) {
  std::filesystem::create_directory(path_);
  EXPECT_THAT([&] { WriteSafetensors(path_, {}); },
              FailsWith<std::runtime_error>("cannot be written"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch_ / ""), {}), 1);
}

TEST_F(Files, ACheckpointMustHoldJustWhatTheModelUses) {
  const Tensor pair = SeededFloats("pair", {2});
  LoadCheckpoint({{"head", pair}});
  LoadCheckpoint({{"shared", pair}, {"head", pair}, {"counter", pair}});
  EXPECT_THAT([&] { LoadCheckpoint({}); }, FailsWith("it has no shared"));
  EXPECT_THAT([&] { LoadCheckpoint({{"shared", SeededFloats("", {3})}}); },
              FailsWith("shared is float32 [3], not float32 [2]"));
  EXPECT_THAT([&] { LoadCheckpoint({{"shared", pair}, {"head", SeededFloats("other", {2})}}); },
              FailsWith("head differs from shared"));
  EXPECT_THAT([&] { LoadCheckpoint({{"shared", pair}, {"block.7", pair}}); },
              FailsWith("such as block.7"));
}

TEST_F(Files, InputsAreCompletedOrRefused) {
  const auto read = [&](const NamedTensors& tensors) {
    WriteSafetensors(path_, tensors);
    return ReadInputs(*FindBuiltin("T5Small"), path_);
  };
  const auto tokens = [](int64_t last) { return Tensor::Of<int64_t>({1, 2}, {5, last}); };
  EXPECT_THAT(Array::Of(read({{"input_ids", tokens(32127)}}).at("decoder_input_ids")).values,
              ElementsAre(5, 32127));
  EXPECT_THAT([&] { read({{"input_ids", tokens(32128)}}); },
              FailsWith("index 32128, which is outside 0 to 32127"));
  EXPECT_THAT([&] { read({{"input_ids", tokens(-100)}}); }, FailsWith("index -100"));
  EXPECT_THAT([&] { read({{"input_ids", tokens(1)}, {"attention_mask", tokens(1)}}); },
              FailsWith("no input named attention_mask"));
  EXPECT_THAT([&] { read({}); }, FailsWith("no tensor named input_ids"));
}

}  // namespace
}  // namespace nightbench::models
