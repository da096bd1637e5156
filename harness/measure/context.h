#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/history/history.h"
#include "harness/measure/machine.h"
#include "harness/records/job.h"

namespace nightbench {

inline Launch LaunchOf(const Job& job) {
  return {.program = job.build.program,
          .subject = job.task.subject,
          .placement = job.placement,
          .role = "",
          .timeout_s = job.task.timeout_s,
          .cache = {},
          .pair_s = job.task.pair_s};
}

// A build to compare with, and the case as it ran that: its model may have been another file.
struct OldSide {
  Build build;
  std::optional<Case> subject;
};

// What a job's figures are compared with.
struct RowHistory {
  struct OpenItem {
    std::string finding;
    Item item;
  };

  std::map<Metric, Reference> prior;
  std::map<Metric, Anchor> anchors;
  std::vector<OpenItem> open;
  Series series;
  std::string not_comparable;  // Why the prior night's row is left out, if it is.
  std::function<std::optional<OldSide>(const std::string& build)> find_side =
      [](const std::string&) { return std::nullopt; };
};

// Where and how rows are measured.
struct MeasureContext {
  Machine& machine;
  History& history;  // Takes each pair as it ends, and gives it back if the night is resumed.
  const Night& night;
  bool check = true;
  bool profile = false;    // Rows list their operators.
  bool for_later = false;  // Builds are archived, and their operators stored.
  bool must_pair = false;  // An old build that cannot run fails the row.
  int speedup_pairs = 1;
  std::optional<int> rounds = {};  // In a pair, in place of the task's time.
  std::string save_outputs = {};
  double deadline = kNever;  // By the machine's clock.
  std::function<void(const std::string&)> on_step = [](const std::string&) {};
};

}  // namespace nightbench
