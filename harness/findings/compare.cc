#include "harness/findings/compare.h"

#include "harness/findings/machine.h"
#include "harness/findings/raise.h"
#include "harness/records/differences.h"

namespace nightbench {
namespace {

// The row's own verdict, if it was measured beside that very row's build. The same build on another
// night may have been faster or slower, for a cause that no pair shows.
const Change* PairedWith(const Row& row, Metric metric, const Reference& other) {
  const auto found = row.metrics.find(metric);
  if (found == row.metrics.end() || !found->second.paired) return nullptr;
  const Reference& against = found->second.against;
  return against.build == other.build && against.night == other.night ? &found->second : nullptr;
}

Change Reversed(Change change, const Reference& against) {
  const auto invert = [](double fraction) { return 1 / (1 + fraction) - 1; };
  std::swap(change.old_value, change.new_value);
  change.change = invert(change.change.value());
  if (const auto interval = change.interval)
    change.interval = {invert(interval->back()), invert(interval->front())};
  if (Moved(change.verdict))
    change.verdict = change.change > 0 ? Verdict::kSlower : Verdict::kFaster;
  change.against = against;
  return change;
}

Change CompareStored(Metric metric, const Row& before, const Row& after, const Series& series) {
  const Reference old_figure = AsReference(before, metric);
  const Reference new_figure = AsReference(after, metric);
  if (const Change* paired = PairedWith(after, metric, old_figure)) return *paired;
  if (const Change* paired = PairedWith(before, metric, new_figure))
    return Reversed(*paired, old_figure);
  const bool of_baseline = InfoOf(metric).needs_baseline;
  if (old_figure.value &&
      (before.host != after.host || !SameInputShapes(before.executed, after.executed) ||
       Key(before.executed) != Key(after.executed) ||
       (of_baseline && before.task.baseline != after.task.baseline))) {
    return NotCompared(Verdict::kNotComparable, old_figure, new_figure.value);
  }
  return CompareUnpaired(metric, old_figure, new_figure.value, series, after.task.resolution);
}

// What moved the figures of one and the same build was the host, or is unknown.
void ClearIfSameBuild(Metric metric, Row& row) {
  Change& change = row.metrics[metric];
  if (change.paired || change.against.build.empty() ||
      change.against.build != AsReference(row, metric).build)
    return;
  if (metric == Metric::kLatency && change.change) row.machine = change;
  ClearSameBuild(metric, change);
}

}  // namespace

StoredNight ReadStoredNight(const History& history, const Night& night) {
  StoredNight stored{night, history.Rows(night), {}, {}};
  for (const Row& row : stored.rows) {
    stored.series[row.key] = history.ReadSeries(night.suite, row.key, row.host);
    for (const std::string& id : {row.build, row.baseline_build}) {
      if (stored.builds.contains(id)) continue;
      if (auto build = history.FindBuild(id)) stored.builds[id] = *std::move(build);
    }
  }
  return stored;
}

Outcome CompareNights(const StoredNight& before, const StoredNight& after) {
  std::map<std::string, const Row*> old_rows;
  std::vector<Task> old_plan;
  for (const Row& row : before.rows) {
    old_rows[row.key] = &row;
    old_plan.push_back(row.task);
  }
  std::set<std::string> keys;
  for (const Row& row : after.rows) keys.insert(row.key);

  std::vector<Row> rows = after.rows;
  for (Row& row : rows) {
    if (row.status != Status::kPass) continue;
    const Row* old_row = old_rows[row.key];
    const Verdict alone =
        !old_row && ReplacedBy(row.task, old_plan, keys) ? Verdict::kNotComparable : Verdict::kNew;
    const Series series = before.series.contains(row.key) ? before.series.at(row.key) : Series();
    if (!old_row || !row.machine || row.machine->against.night != old_row->night) {
      // These spoke of another night than `before`.
      row.machine.reset();
      row.notes.clear();
      row.explanations.clear();
    }
    for (Metric metric : AllMetrics()) {
      const Change& change = row.metrics[metric] =
          old_row ? CompareStored(metric, *old_row, row, series)
                  : NotCompared(alone, {}, row[metric]);
      ClearIfSameBuild(metric, row);
      const auto old_build = before.builds.find(change.against.build);
      const auto new_build = after.builds.find(AsReference(row, metric).build);
      if (Moved(change.verdict) && old_build != before.builds.end() &&
          new_build != after.builds.end()) {
        row.explanations[metric].differences = Differences(old_build->second, new_build->second);
      }
    }
    row.drift.clear();
    row.rechecks.clear();
  }

  std::vector<Finding> others;
  if (auto host = BlameHost(after.night, before.night, rows)) others.push_back(*host);
  if (auto missing = FindMissing(old_plan, rows)) others.push_back(*missing);
  return OutcomeOf(std::move(rows), std::move(others));
}

Outcome OutcomeOf(std::vector<Row> rows, std::vector<Finding> others) {
  std::ranges::move(RaiseFindings(rows), std::back_inserter(others));
  for (size_t i = 0; i < others.size(); ++i) others[i].id = std::to_string(i + 1);
  return {std::nullopt, std::move(rows), std::move(others)};
}

}  // namespace nightbench
