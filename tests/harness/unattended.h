#pragma once

#include <gmock/gmock.h>
#include <signal.h>
#include "harness/history/history.h"
#include "harness/process/capture.h"
#include "harness/process/process_tree.h"
#include "harness/process/procfs.h"
#include "tests/harness/program.h"
#include "tests/harness/system_support.h"

namespace nightbench {

inline const std::string kHelpers = NIGHTBENCH_SOURCE_DIR "/tests/harness";

// The program, running beside the test. What it leaves behind is spared, so that tests can find it.
class Background {
 public:
  Background(const std::string& arguments, const Environment& environment, const fs::path& folder)
      : tree_({.arguments = {"/bin/sh", "-c", "exec \"$nb\" " + arguments},
               .environment = environment,
               .folder = folder,
               .streams = {input_.file().get(), log_.file().get(), log_.file().get()},
               .may_leave_processes = true}),
        process_(tree_.Members().at(0)) {}

  pid_t process() const { return process_; }
  std::string Log() const { return log_.ReadAll(); }
  bool Logs(const std::string& text) const {
    return Eventually([&] { return Log().find(text) != std::string::npos; });
  }
  bool EndsWithin(Seconds limit) const {
    pollfd end = {tree_.end_event(), POLLIN, 0};
    return WaitForEvents({&end, 1}, limit);
  }
  std::string End(int signal = 0) {
    if (!EndsWithin(Seconds(0))) kill(process_, signal);
    EndsWithin(Seconds(60));
    return DescribeWaitStatus(tree_.Finish());
  }

 private:
  Capture input_, log_;
  ProcessTree tree_;
  pid_t process_;
};

class Unattended : public Commands {
 protected:
  Unattended() {
    config["build"]["env"] = {{"FAKE_TRACE", At("trace")}, {"FAKE_RELEASE", At("release")}};
    config["backends"]["mine"]["env"] = config["build"]["env"];
    WriteFileAtomically(At("trace"), "");
  }

  void SaveConfig() const { WriteFileAtomically(At("c.json"), config.dump()); }
  Background Start(const std::string& arguments) const {
    SaveConfig();
    return {arguments, Variables(), folder.path()};
  }

  std::vector<Night> Nights() const {
    if (!fs::exists(History::FileIn(At("results")))) return {};
    std::vector<Night> nights = History(At("results"), History::Access::kRead).LastNights(1000);
    std::ranges::reverse(nights);
    return nights;
  }
  long FinishedNights() const {
    return std::ranges::count(Nights(), NightState::kComplete, &Night::state);
  }
  std::vector<Row> Rows(const Night& night) const {
    return History(At("results"), History::Access::kRead).Rows(night);
  }

  void ExpectSecondNightComparedWithFirst() const {
    const std::vector<Night> nights = Nights();
    ASSERT_GE(nights.size(), 2);
    const Change change = Rows(nights[1]).at(0).metrics.at(Metric::kLatency);
    EXPECT_EQ(change.verdict, Verdict::kUnchanged);
    EXPECT_EQ(change.against.night, nights[0].id);
  }

  bool NoProcessRunsInTheFolder() const {
    return std::ranges::none_of(Descendants(0), [&](pid_t process) {
      std::error_code gone;
      return fs::read_symlink(ProcessFolder(process) / "cwd", gone)
          .native()
          .starts_with(fs::canonical(folder.path()).native());
    });
  }

  static bool CanMount() { return RunCommand({.arguments = {"unshare", "--mount", "true"}}).ok; }
};

}  // namespace nightbench
