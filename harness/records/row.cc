#include "harness/records/row.h"

#include <cmath>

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

bool HostWasBusy(std::span<const Row> rows) {
  int pairs = 0, troubled = 0;
  for (const Row& row : rows) {
    pairs += row.pairs;
    troubled += std::max(row.contended_pairs, row.disturbed_pairs);
  }
  return 4 * troubled > pairs;
}

void PutCompilesOnOneClock(Row& row) {
  if (!row.first_result_s || !row.baseline_first_result_s) return;
  row[Metric::kCompile] = row.first_result_s;
  row.baseline_compile_s = row.baseline_first_result_s;
  if (row.metrics.contains(Metric::kCompile))
    row.metrics[Metric::kCompile].new_value = row.first_result_s;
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

Verdict VerdictOf(const Row& row) {
  Verdict verdict = Headline(row) ? Headline(row)->verdict : Verdict::kNew;
  for (const auto& [metric, change] : row.metrics) {
    if (InfoOf(metric).adds_to != Metric::kLatency) continue;
    if (change.verdict == Verdict::kSlower) return Verdict::kSlower;
    const bool is_likely_loss = change.verdict == Verdict::kInconclusive && change.paired &&
                                change.interval && change.interval->front() > 0 &&
                                change.change > InfoOf(metric).bands.same;
    if (is_likely_loss && verdict == Verdict::kUnchanged) verdict = Verdict::kInconclusive;
  }
  return verdict;
}

bool OnlyFollows(const std::map<Metric, Change>& changes, Metric metric) {
  const MetricInfo& info = InfoOf(metric);
  if (!info.adds_to || !changes.contains(metric) || !changes.contains(*info.adds_to)) return false;
  const Change &own = changes.at(metric), &other = changes.at(*info.adds_to);
  return own.change && other.change && own.verdict == other.verdict &&
         std::abs(std::log1p(*own.change)) - std::abs(std::log1p(*other.change)) <
             std::log1p(info.bands.same);
}

}  // namespace nightbench
