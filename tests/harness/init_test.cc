// The starter config.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include "harness/config/config.h"
#include "tests/harness/program.h"
#include "tests/harness/tiny_onnx.h"

namespace nightbench {
namespace {

using testing::Contains;
using testing::HasSubstr;

TEST_F(Commands, InitWritesAConfigThatPlansAndNeverOverwrites) {
  ASSERT_EQ(Run("init").status, 0);
  EXPECT_THAT(Run("nightly --config nightly.json --dry-run --json").Each("rows", "model"),
              Contains("resnet18"));

  WriteFileAtomically(At("nightly.json"), "mine");
  fs::create_symlink("absent", At("link.json"));
  for (const char* file : {"nightly.json", "link.json"}) {
    const Result again = Run(fmt::format("init --config {}", file));
    EXPECT_EQ(again.status, 2);
    EXPECT_THAT(again.errors, HasSubstr("is left as it is"));
  }
  EXPECT_EQ(ReadFile(At("nightly.json")), "mine");
  EXPECT_FALSE(fs::exists(At("absent")));
}

TEST_F(Commands, EverySettingThatTheStarterOffersCanBeUncommented) {
  Run("init");
  const std::string script = R"(sed -i -E 's|// ("[a-z_]+": )|\1|' nightly.json)";
  ASSERT_EQ(Shell(script).status, 0);
  const Config starter = ReadConfig(At("nightly.json"));
  EXPECT_EQ(starter.cases.size(), 32);
  EXPECT_TRUE(starter.deadline_s);
  EXPECT_FALSE(starter.unattended.on_finish.empty());
  EXPECT_TRUE(starter.build.environment.contains("LD_PRELOAD"));
}

TEST_F(Commands, InitTakesOwnModelsAndAOneDnnAndQuotesThem) {
  const fs::path home = fs::canonical(folder.path()) / "100% mine";
  WriteFileAtomically(home / "models/a\"b.onnx", TinyOnnx());
  fs::create_directories(home / "oneDNN/build/src");
  fs::copy(kFakes / "library_1.0/libfake.so", home / "oneDNN/build/src/libdnnl.so.3");
  const Result result =
      Run("init 100*/models/*.onnx --onednn 100*/oneDNN --config '100% mine/n.json' --json");
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.Json()["crontab"], HasSubstr("/100\\% mine/n.json'"));

  const Config starter = ReadConfig(home / "n.json");
  EXPECT_EQ(starter.cases.at(0).task.subject.model, home / "models/a\"b.onnx");
  EXPECT_EQ(starter.cases.at(0).task.subject.backend, "onednn");
  EXPECT_EQ(starter.build.environment.at("LD_PRELOAD"), home / "oneDNN/build/src/libdnnl.so.3");
}

TEST_F(Commands, InitWritesNothingThatCouldNotRun) {
  for (const auto& [arguments, message] :
       std::vector<std::pair<std::string, std::string>>{{"resnet19", "did you mean"},
                                                        {"absent.onnx", "absent.onnx"},
                                                        {"install", "is a folder"},
                                                        {"--onednn install", "no libdnnl.so.3"}}) {
    EXPECT_THAT(Run("init " + arguments).errors, HasSubstr(message));
    EXPECT_FALSE(fs::exists(At("nightly.json")));
  }
}

}  // namespace
}  // namespace nightbench
