// Commands that nightbench and its manual print, pasted into a clean shell.

#include <gmock/gmock.h>

#include "tests/harness/program.h"

namespace nightbench {
namespace {

using testing::HasSubstr;
using testing::Not;

class PrintedLines : public Commands {
 protected:
  // Those of the night's Markdown, one after another.
  std::vector<std::string> LinesOf(const Result& night) const {
    const std::string issue =
        ReadFile(At("results") / night.Row()["night"].get<std::string>() / "report.md");
    std::vector<std::string> lines;
    for (const std::string_view line : Split(issue, '\n')) {
      if (line.starts_with("    ")) lines.emplace_back(Trim(line));
    }
    return lines;
  }

  // In another folder, with no variable and no snapshots, and as another user where that can be.
  Result Paste(const std::string& script) const {
    WriteFileAtomically(At("pasted"), script + "\n");
    const std::string nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups ";
    const bool can_switch = Shell(nobody + "\"$nb\" --version").status == 0;
    return Shell(fmt::format(
        "chmod -R a+rX .; (here=$PWD; cd /; env -i NIGHTBENCH_LOCK=$here/lock {} sh $here/pasted)",
        can_switch ? nobody : ""));
  }

  static std::string Documented(const std::string& sign) {
    const std::string page = ReadFile(NIGHTBENCH_SOURCE_DIR "/docs/unattended.md");
    for (const std::string_view line : Split(page, '\n')) {
      if (line.find(sign) != line.npos) return std::string(line);
    }
    return "false";
  }
};

TEST_F(PrintedLines, ReplayAndRunARowOfAnyBackend) {
  Variable("FAKE_MS") = 500;
  Variable("A_TOKEN") = "a-private-value";
  Cases(R"([{"models": "-odd name", "backend": "mine", "threads": 1}])");
  Nightly();
  const std::vector<std::string> lines =
      LinesOf(Shell("NIGHTBENCH_EXTRA_WORK=0.2 \"$nb\" nightly --config c.json --json"));
  ASSERT_EQ(lines.size(), 3);
  EXPECT_THAT(Paste(lines[0] + "\n" + lines[1]).output, HasSubstr("F1 reproduces"));
  Variable("FAKE_MS") = 900;
  EXPECT_THAT(Paste(lines[0] + "\n" + lines[2]).output, HasSubstr(" 600"));

  const std::string page = Shell("cat results/*.2/report.html").output;
  const size_t start = page.rfind("nightbench repro --night");
  ASSERT_NE(start, page.npos);
  const std::string of_row =
      Replace(page.substr(start, page.find('<', start) - start), "&apos;", "'");
  EXPECT_THAT(Paste(lines[0] + "\n" + of_row).output, HasSubstr("had: 600 ms")) << of_row;
}

TEST_F(PrintedLines, RunWithTheNightsWorkerInterpreterAndVariables) {
  config["build"]["python"] = "install/nightbench-worker";
  config["cases"][0]["baseline"] = "torch-eager";
  Nightly();
  Variable("FAKE_MS") = 700;
  const std::vector<std::string> lines = LinesOf(Nightly());
  ASSERT_GE(lines.size(), 3);
  fs::remove(At("c.json"));
  EXPECT_THAT(lines[2], Not(HasSubstr("--config")));
  const json row = Paste(lines[0] + "\n" + lines[2] + " --json").Json();
  EXPECT_EQ(row["latency_ms"], 700) << row["reason"];
  EXPECT_EQ(row["baseline_ms"], 700);
}

TEST_F(PrintedLines, TheManualsLockLetsOthersIn) {
  const std::string lock = At("shared.lock");
  const std::string make =
      Replace(Documented("touch /tmp/nightbench.lock"), "/tmp/nightbench.lock", lock);
  const std::string hold = Replace(
      Replace(Documented("flock 9"), "/tmp/nightbench.lock", lock), "make",
      "NIGHTBENCH_LOCK_WAIT=0 NIGHTBENCH_LOCK=" + lock + " \"$nb\" run convnet --config c.json");
  EXPECT_THAT(Shell("umask 077\n" + make + "\n" + hold).errors, HasSubstr("is held by"));
  EXPECT_EQ(Shell("stat -c %a " + lock).output, "666\n");
}

TEST_F(PrintedLines, TheManualsHookKnowsItsUserUnderCron) {
  WriteFileAtomically(At("bin/mail"), "#!/bin/sh\nfor last; do :; done; echo $last > mailed\n");
  fs::permissions(At("bin/mail"), fs::perms::owner_all);
  config.update(json::parse("{" + Documented(R"("on_finish": "mail)") + "}"));
  Shell("PATH=$PWD/bin:$PATH \"$nb\" nightly --config c.json");
  EXPECT_EQ(ReadFile(At("mailed")), Shell("id -un").output);
}

TEST_F(PrintedLines, JunitHoldsOnlyCharactersThatXmlAllows) {
  Cases(R"([{"models": "a\uFFFFb\uFFFE", "backend": "mine", "threads": 1}])");
  Nightly();
  const std::string junit = Shell("cat results/*/junit.xml").output;
  EXPECT_THAT(junit, HasSubstr("a\uFFFDb\uFFFD"));
  EXPECT_THAT(junit, Not(HasSubstr("\uFFFF")));
}

}  // namespace
}  // namespace nightbench
