// The files of examples/.

#include <gmock/gmock.h>
#include "tests/harness/program.h"

namespace nightbench {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST_F(Commands, TheExampleWorkerRuns) {
  if (Shell("command -v python3").status != 0) GTEST_SKIP() << "there is no python3";
  const Result result = Run("nightly --json --results results --config " +
                            ShellQuote(NIGHTBENCH_SOURCE_DIR "/examples/worker.json"));
  EXPECT_EQ(result.Row()["status"], "pass") << result.output;
  EXPECT_THAT(result.Row()["latency_ms"].dump(), Not("null"));
}

TEST_F(Commands, TheUsersOwnPyTorchModelRuns) {
  fs::copy(NIGHTBENCH_SOURCE_DIR "/examples/model.py", At("mine.py"));
  EXPECT_THAT(Run("run mine.py:encoder").errors, HasSubstr("such as torch-eager"));
  EXPECT_THAT(Run("run mine.py --backend torch-eager").errors,
              HasSubstr("name the model's function"));
  EXPECT_THAT(Run("run absent.py:f --backend torch-eager").errors, HasSubstr("there is no file"));
  const char* python = std::getenv("NIGHTBENCH_PYTHON");
  if (python == nullptr) GTEST_SKIP() << "NIGHTBENCH_PYTHON is not set";
  config["build"] = {{"python", python}};
  const Result result =
      Run("run mine.py:encoder --backend torch-eager --config c.json --batch 5 "
          "--shape dynamic --threads 1 --pair-time 0.01 --json");
  ASSERT_EQ(result.Json()["status"], "pass") << result.output;
  EXPECT_EQ(result.Json()["batch"], 5);
  EXPECT_EQ(result.Json()["sizes_run"].size(), 3);
}

}  // namespace
}  // namespace nightbench
