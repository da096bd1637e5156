#include "harness/measure/measure.h"

#include <list>

#include "harness/measure/row_measurement.h"

namespace nightbench {
namespace {

void MeasureGroup(std::list<RowMeasurement> screening, double error_level,
                  const std::function<void(Row)>& on_row) {
  std::list<RowMeasurement> suspects;
  while (!screening.empty()) {
    for (auto next = screening.begin(); next != screening.end();) {
      const auto row = next++;
      if (row->Screen()) continue;
      if (row->UnconfirmedCount() > 0) {
        suspects.splice(suspects.end(), screening, row);
      } else {
        on_row(row->Finish(error_level));
        screening.erase(row);
      }
    }
  }

  int unconfirmed = 0;
  for (RowMeasurement& row : suspects) unconfirmed += row.UnconfirmedCount();
  suspects.sort(
      [](RowMeasurement& a, RowMeasurement& b) { return a.LargestChange() > b.LargestChange(); });
  while (!suspects.empty()) {
    for (auto next = suspects.begin(); next != suspects.end();) {
      const auto row = next++;
      if (row->Confirm(error_level / unconfirmed)) continue;
      on_row(row->Finish(error_level / unconfirmed));
      suspects.erase(row);
    }
  }
}

}  // namespace

void MeasureRows(const MeasureContext& context, std::span<const Job> jobs, size_t suite_size,
                 const std::function<RowHistory(const Job&)>& history_of,
                 const std::function<void(Row)>& on_row) {
  while (!jobs.empty()) {
    const size_t size = std::min(jobs.size(), kGroupSize);
    std::list<RowMeasurement> rows;
    for (const Job& job : jobs.first(size)) rows.emplace_back(context, job, history_of(job));
    // Each group spends its own share of the night's error, so its rows finish before the next
    // starts, and a deadline or another host's part cannot hold a verdict back.
    MeasureGroup(std::move(rows), kNightErrorLevel * size / suite_size, on_row);
    jobs = jobs.subspan(size);
  }
}

Row MeasureRow(const MeasureContext& context, const Job& job, const RowHistory& earlier) {
  Row result;
  MeasureRows(
      context, {&job, 1}, 1, [&](const Job&) { return earlier; },
      [&](Row row) { result = std::move(row); });
  return result;
}

RowHistory HistoryOf(const OldSide& old, std::span<const Metric> metrics) {
  RowHistory earlier;
  for (Metric metric : metrics) earlier.prior[metric].build = old.build.id;
  earlier.find_side = [old](const std::string&) { return old; };
  return earlier;
}

std::optional<OldSide> FindOldSide(const History& history, const std::string& key,
                                   const std::string& build) {
  std::optional<Build> found = history.FindBuild(build);
  if (!found) return std::nullopt;
  // A build without a snapshot can run only the files that are there now.
  const auto task = found->paths.empty() ? std::nullopt : history.LastTaskOf(key, build);
  return OldSide{*std::move(found), task ? std::optional(task->subject) : std::nullopt};
}

Build IdentifyBuild(Machine& machine, const Job& job) {
  Side side(machine, LaunchOf(job), job.build);
  side.Identify();
  return side.build();
}

}  // namespace nightbench
