// A backend that wraps an existing benchmark.

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>
#include "harness/measure/command_output.h"
#include "tests/harness/program.h"

namespace nightbench {
namespace {

using testing::HasSubstr;

TEST(BenchmarkOutput, IsTheLastResultAmongOtherLines) {
  const Printed row = ReadBenchmarkOutput(
      "loading\r\ndev,name,batch_size,tag,speedup,abs_latency,compilation_latency\r\n"
      "cpu,first,1,x,1,1,1\r\ncpu,Reformer,16,x,1.28,743.5,74.7\r\n\r\n");
  EXPECT_EQ(row.latency_ms, 743.5);
  EXPECT_EQ(row.compile_s, 74.7);
  EXPECT_EQ(row.batch, 16);
  const Printed bare = ReadBenchmarkOutput("cpu,Reformer,16,1.28,743.5,-2,0.83,371,442,533,7");
  EXPECT_FALSE(bare.compile_s);
  EXPECT_NEAR(*bare.peak_rss_mb, 4215, 1);
  EXPECT_EQ(ReadBenchmarkOutput("\xEF\xBB\xBF{\"latency_ms\": 2}\n{\"step\": 9}\nbye").latency_ms,
            2);
  for (const char* failure :
       {"", "cpu,m,0,0,0", "cpu,m,4,pass,1,1,1,x\ncpu,m,4,1,nan", "cpu,m,4,pass,533,7",
        R"({"latency_ms": 0})", R"({"latency_ms": "2"})"}) {
    EXPECT_THROW(ReadBenchmarkOutput(failure), std::invalid_argument) << failure;
  }
}

RC_GTEST_PROP(BenchmarkOutput, IsAPositiveLatencyOrRefused, (const std::string& text)) {
  for (const char* start : {"", "cpu,m,", "{\"latency_ms\":"}) {
    try {
      RC_ASSERT(ReadBenchmarkOutput(start + text).latency_ms > 0);
    } catch (const std::invalid_argument& refusal) {
      RC_ASSERT(*refusal.what() != '\0');
    }
  }
}

TEST_F(Commands, ACommandRunsOncePerSideOfAPairAndRecordsItsLibraries) {
  config["backends"]["mine"] = {
      {"command", {"/bin/sh", "-c", "echo run >> trace; echo cpu,m,1,1,$MS,3"}}};
  const std::string library = (kFakes / "library_1.2/libfake.so").string();
  Variable("MS") = "1";
  const json slower = {{"env", {{"MS", "1.1"}, {"LD_PRELOAD", library}}}};
  const std::string ab = "ab m --backend mine --config c.json --old current --json --new ";
  const Result result = Run(ab + ShellQuote(slower.dump()));
  EXPECT_EQ(result.Json()["verdict"], "slower");
  // Identifying each side and asking for a profile take a few runs more.
  EXPECT_LE(Requests("run"), 2 * result.Json()["pairs"].get<int>() + 4);
  EXPECT_THAT(result.Json()["findings"][0].dump(), HasSubstr("file libfake.so: (none) -> "));
  EXPECT_EQ(Run(ab + "MS=0").Json()["status"], "fail_to_run");
}

}  // namespace
}  // namespace nightbench
