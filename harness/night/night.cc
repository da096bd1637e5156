#include "harness/night/night.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/clock.h"
#include "harness/base/hash.h"
#include "harness/builds/conceal.h"
#include "harness/builds/fingerprint.h"
#include "harness/findings/ledger.h"
#include "harness/findings/machine.h"
#include "harness/findings/raise.h"
#include "harness/measure/measure.h"
#include "harness/records/anchor.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

std::string HashPlan(const Suite& suite) {
  nlohmann::json plan;
  for (const Job& job : suite.jobs) {
    plan[Key(job.task.subject)] = job.task;
    for (const auto& build : {std::optional(job.build), job.baseline}) {
      if (!build || plan.contains(build->id)) continue;
      FileHashes files = HashFiles(NamedFiles(build->program));
      // The plan's hash is published.
      std::erase_if(files, [](const auto& file) { return IsGuessable(file.first); });
      plan[build->id] = {files, build->program.secrets.size()};
    }
  }
  return HashText(Dump(plan));
}

// Starts one worker for each build that the night's rows name.
bool BuildsAreTheSame(Machine& machine, const History& history, const Night& night,
                      const Suite& suite) {
  std::map<std::string, const Job*> jobs;
  for (const Job& job : suite.jobs) jobs[Key(job.task.subject)] = &job;
  std::set<std::string> proven;
  const auto same = [&](const Job& job, const std::string& id) {
    return !proven.insert(id).second || IdentifyBuild(machine, job).id == id;
  };
  try {
    return std::ranges::all_of(history.Rows(night), [&](const Row& row) {
      const Job& job = *jobs.at(row.key);
      // The plan's hash leaves out secrets, and a new token may mend a failed row.
      if (Failed(row)) {
        const auto failed = history.FindBuild(row.build);
        return !failed ||
               failed->program.secret_labels == machine.Conceal(job.build).program.secret_labels;
      }
      return row.status != Status::kPass ||
             (same(job, row.build) && (!job.baseline || same(BaselineOf(job), row.baseline_build)));
    });
  } catch (const CaseFailure&) {
    return false;
  }
}

std::string FreeId(const History& history, long now) {
  const std::tm local = LocalTime(now);
  const std::string date =
      fmt::format("{}-{:02}-{:02}", local.tm_year + 1900, local.tm_mon + 1, local.tm_mday);
  std::string id = date;
  for (int count = 2; history.HasNight(id); ++count) id = fmt::format("{}.{}", date, count);
  return id;
}

// Builds each job's RowHistory.
class RowHistories {
 public:
  RowHistories(const History& history, const Night& night, const Suite& suite)
      : history_(history), night_(night), before_(history.LastPlan(suite.name)) {
    for (const Job& job : suite.jobs) keys_.insert(Key(job.task.subject));
    for (const Finding& finding : history.Findings(State::kOpen, suite.name)) {
      for (const Item& item : finding.items) {
        if (IsLoss(finding.kind) && !item.fixed) open_[item.key].push_back({finding.id, item});
      }
    }
  }

  RowHistory operator()(const Job& job) {
    const std::string key = Key(job.task.subject);
    RowHistory earlier;
    const std::optional<Row> prior =
        history_.LastPassingRow(night_.suite, key, night_.host.fingerprint);
    if (!prior) {
      const Task* replaced = ReplacedBy(job.task, before_, keys_);
      if (replaced) earlier.not_comparable = "the prior night ran " + Key(replaced->subject);
      return earlier;
    }
    if (!SameInputShapes(prior->task.subject, job.task.subject)) {
      earlier.not_comparable = "the model's inputs had other shapes on the prior night";
      return earlier;
    }
    earlier.find_side = [&history = history_, key](const std::string& build) {
      return FindOldSide(history, key, build);
    };
    earlier.open = open_[key];
    earlier.series = history_.ReadSeries(night_.suite, key, night_.host.fingerprint);
    for (Metric metric : AllMetrics()) {
      const bool of_baseline = InfoOf(metric).needs_baseline;
      // The old build can be timed for a metric that its night did not store.
      if (!((*prior)[InfoOf(metric).adds_to.value_or(metric)] > 0) ||
          (of_baseline && prior->task.baseline != job.task.baseline)) {
        continue;
      }
      earlier.prior[metric] = AsReference(*prior, metric);
      if (prior->anchors.contains(metric)) earlier.anchors[metric] = prior->anchors.at(metric);
    }
    return earlier;
  }

 private:
  const History& history_;
  const Night& night_;
  std::vector<Task> before_;
  std::set<std::string> keys_;
  std::map<std::string, std::vector<RowHistory::OpenItem>> open_;
};

// One row for each job, in the suite's order.
std::vector<Row> CollectRows(const History& history, const Night& night, const Suite& suite,
                             const Unmeasured& unmeasured) {
  std::map<std::string, Row> stored;
  for (Row& row : history.Rows(night)) stored[row.key] = std::move(row);
  std::vector<Row> rows;
  for (const Job& job : suite.jobs) {
    const auto found = stored.find(Key(job.task.subject));
    Row& row = rows.emplace_back(found != stored.end()
                                     ? std::move(found->second)
                                     : BlankRow(job.task, unmeasured.status, unmeasured.reason));
    row.night = night.id;
    for (const ExpectedFailure& failure : suite.expected_failures) {
      if (row.expected || !failure.Matches(row)) continue;
      row.expected = true;
      if (!failure.reason.empty()) row.notes.push_back("expected: " + failure.reason);
    }
  }
  return rows;
}

}  // namespace

void FollowRenames(History& history, const Suite& suite) {
  std::map<std::string, const Case*> unknown;
  for (const Job& job : suite.jobs) unknown[Key(job.task.subject)] = &job.task.subject;
  std::vector<Case> gone;
  for (Task& task : history.LastPlan(suite.name)) {
    if (unknown.erase(Key(task.subject)) == 0) gone.push_back(std::move(task.subject));
  }
  if (gone.empty() || unknown.empty()) return;
  // The longest first: "b/m.onnx" has more right to "/a/b/m.onnx" than "m.onnx" has.
  std::multimap<size_t, const Case*, std::greater<>> candidates;
  for (const auto& [key, subject] : unknown) {
    if (history.Recall(suite.name, key).last_measured == 0) candidates.emplace(key.size(), subject);
  }
  history.Atomically([&] {
    for (const auto& [length, now] : candidates) {
      const auto before =
          std::ranges::find_if(gone, [&](const Case& subject) { return IsRenamed(subject, *now); });
      if (before == gone.end()) continue;
      spdlog::info("{} is now known as {}", Key(*before), Key(*now));
      history.RenameCase(suite.name, Key(*before), *now);
      gone.erase(before);
    }
  });
}

Night OpenNight(Machine& machine, History& history, const Suite& suite) {
  FollowRenames(history, suite);
  Night night;
  night.suite = suite.name;
  night.config = suite.config;
  night.keep_builds = suite.keep_builds;
  night.plan = HashPlan(suite);
  night.host = machine.DescribeHost();
  for (Night& last : history.LastNights(1, suite.name)) {
    if (last.state != NightState::kRunning) continue;
    if (last.plan == night.plan && last.host.fingerprint == night.host.fingerprint &&
        BuildsAreTheSame(machine, history, last, suite)) {
      spdlog::warn("resuming night {}, which did not finish", last.id);
      return last;
    }
    spdlog::warn("night {} did not finish, and its cases, build or host have changed since",
                 last.id);
    last.state = NightState::kAbandoned;
    history.Save(last);
  }
  const auto threads = [](const Job& job) { return job.placement.cpus.size(); };
  night.probes = machine.Probe(std::ranges::max_element(suite.jobs, {}, threads)->placement);
  night.started = Now();
  night.id = FreeId(history, night.started);
  history.Save(night);
  return night;
}

Night AdoptNight(History& history, Night night) {
  for (Night& last : history.LastNights(1, night.suite)) {
    if (last.state != NightState::kRunning) continue;
    last.state = NightState::kAbandoned;
    history.Save(last);
  }
  night.number = 0;
  if (history.HasNight(night.id)) night.id = FreeId(history, night.started);
  history.Save(night);
  return night;
}

void MeasureNight(Machine& machine, History& history, const Night& night, const Suite& suite,
                  const NightOptions& options) {
  std::set<std::string> done;
  for (const Row& row : history.Rows(night)) {
    if (row.status != Status::kSkipped) done.insert(row.key);
  }
  std::multimap<long, const Job*> by_last_night;
  for (const Job& job : suite.jobs) {
    const std::string key = Key(job.task.subject);
    if (done.contains(key) || (options.keys && !options.keys->contains(key))) continue;
    by_last_night.emplace(history.Recall(suite.name, key).last_measured, &job);
  }
  std::vector<Job> jobs;
  jobs.reserve(by_last_night.size());
  for (const auto& [last_night, job] : by_last_night) jobs.push_back(*job);
  options.on_start(jobs.size());

  const MeasureContext context{.machine = machine,
                               .history = history,
                               .night = night,
                               .for_later = true,
                               .deadline = options.deadline,
                               .on_step = options.on_step};
  MeasureRows(context, jobs, suite.jobs.size(), RowHistories(history, night, suite),
              [&](const Row& row) {
                history.Save(night, row);
                spdlog::info("{}: {} {}", row.key, Name(row.status), row.reason.value_or(""));
                options.on_row(row);
              });
}

Outcome ConcludeNight(History& history, Night night, const Suite& suite,
                      const std::function<void(const Outcome&)>& publish,
                      const Unmeasured& unmeasured) {
  Outcome outcome;
  std::vector<Row>& rows = outcome.rows = CollectRows(history, night, suite, unmeasured);
  std::vector<Finding> notes;
  if (auto host = BlameHost(night, history.LastFinishedNight(suite.name), rows))
    notes.push_back(*host);
  if (auto missing = FindMissing(history.LastPlan(suite.name), rows)) notes.push_back(*missing);

  history.Atomically([&] {
    outcome.findings = night.findings = UpdateFindings(history, night, rows, notes);
    const bool all_measured = history.Rows(night).size() == rows.size();
    night.state = all_measured ? NightState::kComplete : NightState::kIncomplete;
    for (Row& row : rows) {
      if (row.status == Status::kPass) AdvanceAnchors(row);
      if (row.status == Status::kSkipped) night.state = NightState::kIncomplete;
      history.Save(night, row);
    }
    night.finished = Now();
    history.Save(night);
    outcome.night = night;
    publish(outcome);
  });
  return outcome;
}

double EstimateSeconds(const History& history, const std::string& suite, const Job& job) {
  const CaseRecord record = history.Recall(suite, Key(job.task.subject));
  if (record.last_measured > 0) return record.elapsed_s;
  // Rough figures of a first night on one AVX2 core.
  constexpr double kGflopPerSecond = 50;
  constexpr double kCalls = 14;
  constexpr double kLoadAndCheckS = 5;
  constexpr double kColdCompileS = 60;
  const double call_s = job.gflop.value_or(0) / kGflopPerSecond / job.placement.cpus.size();
  return kLoadAndCheckS + job.task.pair_s + kCalls * call_s +
         (job.build.program.caches_compile ? kColdCompileS : 0);
}

}  // namespace nightbench
