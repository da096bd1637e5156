#include "harness/records/row.h"

namespace nightbench {

Row BlankRow(const Task& task, Status status, std::optional<std::string> reason) {
  Row row;
  row.key = Key(task.subject);
  row.task = task;
  row.executed = task.subject;
  row.status = status;
  row.reason = std::move(reason);
  return row;
}

Reference AsReference(const Row& row, Metric metric) {
  const bool baseline = metric == Metric::kBaseline;
  return {row.night, baseline ? row.baseline_build : row.build, row.host,
          baseline ? row.baseline_workload : row.workload, row[metric]};
}

const Change* Headline(const Row& row) {
  const auto found = row.metrics.find(Metric::kLatency);
  return found == row.metrics.end() ? nullptr : &found->second;
}

}  // namespace nightbench
