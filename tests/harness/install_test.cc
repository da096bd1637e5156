// What `cmake --install` leaves.

#include <gmock/gmock.h>
#include "tests/harness/program.h"
#include "tests/harness/tiny_onnx.h"

namespace nightbench {
namespace {

using testing::HasSubstr;

TEST_F(Commands, AnInstallationNeedsNothingOfTheCheckoutAndCanBeMoved) {
  const fs::path build = fs::path(NIGHTBENCH_BIN_DIR).parent_path();
  const Result install =
      Shell(ShellJoin({NIGHTBENCH_CMAKE, "--install", build, "--prefix", At("first")}));
  ASSERT_EQ(install.status, 0) << install.errors;
  fs::rename(At("first"), At("moved"));
  const fs::path prefix = fs::canonical(At("moved"));
  const fs::path shared = prefix / "share/nightbench";
  const auto run = [&](const std::string& arguments) {
    return Shell("moved/bin/nightbench " + arguments);
  };

  for (const char* file : {"configs/cron/crontab", "configs/systemd/nightbench.service"}) {
    EXPECT_THAT(ReadFile(shared / file), HasSubstr(At("first/bin/nightbench").native() + " "));
  }
  for (const char* file :
       {"python_worker/__main__.py", "python_worker/nightbench_worker/backends.json",
        "examples/worker.py", "environments/torch.yml", "../doc/nightbench/docs/commands.md"}) {
    EXPECT_TRUE(fs::is_regular_file(shared / file)) << file;
  }
  EXPECT_THAT(Shell("moved/bin/inductor_single_run.sh single training").errors,
              HasSubstr("only the forward pass"));
  EXPECT_EQ(run("nightly --config quick --dry-run").status, 0);
  EXPECT_THAT(run("history m --config quick").errors,
              HasSubstr((prefix.parent_path() / "results holds no").native()));

  const Result libraries =
      Shell("ldd moved/bin/nightbench moved/bin/nightbench-worker | grep -oE '\\s/\\S*'");
  EXPECT_THAT(libraries.output, HasSubstr("lib/nightbench/libdnnl"));
  for (const std::string_view line : Split(Trim(libraries.output), '\n')) {
    EXPECT_THAT(std::string(line), testing::ContainsRegex("^\\s*(/usr)?/lib|/moved/"));
  }

  WriteFileAtomically(At("libc.so.6"), "a file in the current folder is no library");
  EXPECT_EQ(Run("models").status, 0);
  fs::remove(At("libc.so.6"));

  // The second night has another build, so the first one's runs beside it from the archive.
  WriteFileAtomically(At("tiny.onnx"), TinyOnnx());
  config = json::parse(R"({"build": {"folder": "moved"}, "pair_s": 0.01, "budget_s": 5,
                           "cases": [{"models": "tiny.onnx", "threads": 1, "baseline": "none"}]})");
  const Result first = run("nightly --config c.json --json");
  ASSERT_EQ(first.status, 0) << first.errors << first.output;
  fs::rename(At("moved"), At("again"));
  config["build"]["folder"] = "again";
  const Result second = Shell("again/bin/nightbench nightly --config c.json --json");
  EXPECT_EQ(second.Row()["paired"], true) << second.output;
  EXPECT_THAT(ReadFile(At("results/index.html")), HasSubstr("report.html"));
}

}  // namespace
}  // namespace nightbench
