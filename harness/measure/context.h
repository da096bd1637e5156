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
  return {job.build.program, job.task.subject, job.placement, "", job.task.timeout_s, kNever, {}};
}

// What a job's figures are compared with. The history must hold the builds that it names.
struct RowHistory {
  struct OpenItem {
    std::string finding;
    Item item;
  };

  std::map<Metric, Reference> prior;
  std::map<Metric, Anchor> anchors;
  std::vector<OpenItem> open;
  Series series;
  std::string replaced;  // The key of a like case that the prior night had in place of this one.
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
