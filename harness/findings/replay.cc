#include "harness/findings/replay.h"

#include <algorithm>

namespace nightbench {

bool BlamesABuild(const Finding& finding) {
  return IsLoss(finding.kind) || finding.kind == Kind::kFailure ||
         finding.kind == Kind::kImprovement;
}

const Item& WorstItem(const Finding& finding) {
  const auto worst = std::ranges::find(finding.items, false, &Item::fixed);
  return worst == finding.items.end() ? finding.items.front() : *worst;
}

std::optional<Row> FindRow(const History& history, const Night& night, const std::string& key) {
  const std::vector<Row> rows = history.Rows(night);
  const auto found = std::ranges::find(rows, key, &Row::key);
  return found == rows.end() ? std::nullopt : std::optional(*found);
}

Job JobOf(const Row& row) {
  Job job;
  job.task = row.task;
  job.task.placement.threads = row.task.subject.threads;
  job.placement = PlanPlacement(ReadTopology(), job.task.placement);
  return job;
}

}  // namespace nightbench
