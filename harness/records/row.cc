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

std::optional<double> Figure(const Row& row, Metric metric) {
  switch (metric) {
    case Metric::kLatency:
      return row.latency_ms;
    case Metric::kBaseline:
      return row.baseline_ms;
    case Metric::kSpeedup:
      return row.speedup;
    case Metric::kCompile:
      return row.compile_s;
    case Metric::kMemory:
      return row.peak_rss_mb;
  }
  return std::nullopt;
}

Reference AsReference(const Row& row, Metric metric) {
  const bool baseline = metric == Metric::kBaseline;
  return {row.night, baseline ? row.baseline_build : row.build, row.host,
          baseline ? row.baseline_workload : row.workload, Figure(row, metric)};
}

const Change* Headline(const Row& row) {
  const auto found = row.metrics.find(Metric::kLatency);
  return found == row.metrics.end() ? nullptr : &found->second;
}

}  // namespace nightbench
