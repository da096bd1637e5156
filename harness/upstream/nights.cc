#include "harness/upstream/nights.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>

#include "harness/base/hash.h"
#include "harness/base/text.h"
#include "harness/findings/compare.h"
#include "harness/findings/raise.h"
#include "harness/records/json.h"
#include "harness/records/stability.h"

namespace nightbench {
namespace {

// Gives rows the keys of their counterparts: a failed row has no batch, and a spreadsheet may have
// changed a name's case.
void Align(std::vector<Row>& before, std::vector<Row>& after) {
  const auto name = [](Case of) {
    of.batch.reset();
    return Lowercase(Key(of));
  };
  std::map<std::string, Row*> old_rows;
  for (Row& row : before) old_rows[name(row.executed)] = &row;
  for (Row& row : after) {
    Row* old_row = old_rows[name(row.executed)];
    if (!old_row) continue;
    row.executed.model = old_row->executed.model;
    for (const auto& [one, other] : {std::pair(&row, old_row), std::pair(old_row, &row)}) {
      if (Failed(*one) && !one->executed.batch) one->executed.batch = other->executed.batch;
      one->key = Key(one->task.subject = one->executed);
    }
  }
}

// `revise` may change the verdicts of each passing row before findings are drawn.
Outcome Compare(StoredNight before, StoredNight after, const std::function<void(Row&)>& revise) {
  Align(before.rows, after.rows);
  std::map<std::string, Status> old_statuses;
  for (const Row& row : before.rows) old_statuses[row.key] = row.status;
  Outcome compared = CompareNights(before, after);
  std::erase_if(compared.findings, [](const Finding& f) { return f.kind != Kind::kMissing; });

  const bool all_failed = std::ranges::all_of(compared.rows, Failed);
  Finding fixed;
  for (Row& row : compared.rows) {
    if (row.status == Status::kPass) revise(row);
    const auto old_status = old_statuses.find(row.key);
    if (old_status == old_statuses.end()) continue;
    if (old_status->second == Status::kPass) {
      // An accuracy row has no figure, and only its status to compare.
      if (row.status == Status::kPass && !row[Metric::kLatency])
        row.metrics[Metric::kLatency].verdict = Verdict::kUnchanged;
      continue;
    }
    if (row.status == Status::kPass) {
      fixed.items.push_back({row.key, row.executed.model, Metric::kLatency, {}, row.build});
    } else if (row.status == old_status->second && !all_failed) {
      row.expected = true;
      row.notes.emplace_back("it failed in the same way before");
    }
  }
  if (!fixed.items.empty()) {
    fixed.kind = Kind::kFixed;
    fixed.state = State::kNote;
    fixed.summary = "no longer failing: " + Summarize(Kind::kFixed, fixed.items);
    compared.findings.push_back(fixed);
  }
  return OutcomeOf(std::move(compared.rows), std::move(compared.findings));
}

}  // namespace

long NoonOf(const std::string& date) {
  std::tm time = {};
  const char* end = strptime(date.c_str(), "%Y-%m-%d", &time);
  const std::chrono::year_month_day day(std::chrono::year(time.tm_year + 1900),
                                        std::chrono::month(time.tm_mon + 1),
                                        std::chrono::day(time.tm_mday));
  if (!end || *end || date.size() != sizeof "2023-12-04" - 1 || !day.ok()) {
    throw UsageError(fmt::format("'{}' is not a date such as 2023-12-04", date));
  }
  time.tm_hour = 12;
  return std::mktime(&time);
}

Outcome CompareImported(const Imported& before, const Imported& after, double threshold) {
  if (before.scenario != after.scenario) {
    throw UsageError("one side holds performance results, and the other accuracy results");
  }
  return Compare({{}, before.rows, {}, {}}, {{}, after.rows, {}, {}}, [&](Row& row) {
    constexpr double kRounding = 1e-9;
    for (auto& [metric, change] : row.metrics) {
      if (!change.change) continue;
      change.interval.reset();  // Two figures say nothing of their noise.
      double least = threshold;
      if (metric == Metric::kCompile || metric == Metric::kMemory) {
        least = std::max(least, BandsFor(metric, *change.old_value).same);
      }
      const bool worse = (*change.change > 0) != InfoOf(metric).higher_is_better;
      change.verdict = std::abs(*change.change) < least - kRounding ? Verdict::kUnchanged
                       : worse                                      ? Verdict::kSlower
                                                                    : Verdict::kFaster;
    }
  });
}

ImportedNight ImportNight(History& history, const std::string& suite, Imported imported) {
  Night night;
  night.suite = suite;
  night.plan = HashText(Dump({imported.rows, imported.versions}));
  night.state = NightState::kComplete;
  night.started = night.finished = NoonOf(imported.date);
  night.host.fingerprint = kImportedHost;
  night.id = imported.date;
  for (int count = 2; const auto taken = history.FindNight(night.id); ++count) {
    if (taken->suite == suite && taken->plan == night.plan)
      return {{taken, history.Rows(*taken), taken->findings}, false};
    night.id = fmt::format("{}.{}", imported.date, count);
  }
  StoredNight before;
  if (const auto prior = history.LastFinishedNight(suite)) {
    if (prior->host.fingerprint != night.host.fingerprint) {
      throw UsageError(
          fmt::format("suite {} was measured here; import with another --suite", suite));
    }
    if (prior->id.substr(0, imported.date.size()) > imported.date) {
      throw UsageError(fmt::format("{} is older than night {} of suite {}; import the oldest first",
                                   imported.date, prior->id, suite));
    }
    before = ReadStoredNight(history, *prior);
  }

  // Without versions, any night may have run other software than the one before.
  StoredNight after{night, std::move(imported.rows), {}, {}};
  Build build;
  build.id = HashText("imported " + night.id);
  build.versions = imported.versions;
  after.builds[build.id] = build;
  for (Row& row : after.rows) {
    row.night = night.id;
    row.host = night.host.fingerprint;
    row.build = row.baseline_build = build.id;
  }
  before.night.host = night.host;
  Outcome outcome =
      Compare(before, after, [&](Row& row) { MarkIfJumping(row, before.series[row.key]); });

  // They are notes of their night: nothing could replay, recheck or accept them.
  for (Finding& finding : outcome.findings) {
    finding.state = State::kNote;
    finding.opened = night.id;
  }
  night.findings = outcome.findings;
  history.Save(build);
  history.Save(night);
  for (const Row& row : outcome.rows) history.Save(night, row);
  outcome.night = night;
  return {std::move(outcome), true};
}

}  // namespace nightbench
