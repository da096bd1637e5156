#include "harness/bisect/bisect.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/hash.h"
#include "harness/bisect/searches.h"
#include "harness/findings/replay.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

std::string RevisionOf(const History& history, const std::string& id) {
  const auto build = history.FindBuild(id);
  return build ? build->program.revision : "";
}

std::string LastPassingBuild(const History& history, const Night& before, const std::string& key) {
  constexpr int kNightsBack = 400;
  std::string build;
  for (const Point& point : history.Points(before.suite, key, before.number - 1, kNightsBack)) {
    if (point.status == Status::kPass) build = point.build;
  }
  return build;
}

}  // namespace

Bisection Bisect(const MeasureContext& context, const BisectCandidates& candidates,
                 const Task& task, const Symptom& symptom) {
  constexpr int kTriesForAKnownFailure = 5;
  Bisection result;
  result.key = Key(task.subject);
  result.good = candidates.commits.front().hash;
  result.bad = candidates.commits.back().hash;
  BisectState state(context, candidates, result);
  try {
    if (!symptom.metric) {
      if (!SearchForFailure(state, kTriesForAKnownFailure)) {
        result.conclusion = Conclusion::kNotReproduced;
      }
    } else if (symptom.direction || !SearchForFailure(state, 1)) {
      SearchForSteps(state, *symptom.metric, symptom.direction);
    }
  } catch (const SearchStopped& stop) {
    result.conclusion = stop.conclusion;
    result.note = stop.what();
  }
  return result;
}

Bisection BisectResumably(const MeasureContext& context, const fs::path& results,
                          const BisectCandidates& candidates, const Task& task,
                          const Symptom& symptom) {
  nlohmann::json question = {task, context.night.host.fingerprint,
                             symptom.metric ? Name(*symptom.metric) : ""};
  for (const Commit& commit : candidates.commits) question.push_back(commit.hash);
  const fs::path folder = results / "bisections" / HashText(Dump(question));
  if (fs::exists(folder)) spdlog::warn("resuming the search in {}", Key(task.subject));

  Bisection result;
  {
    History journal(folder, History::Access::kCreate);
    Night night;
    night.host = context.night.host;
    result = Bisect({.machine = context.machine,
                     .history = journal,
                     .night = night,
                     .check = context.check,
                     .deadline = context.deadline,
                     .on_step = context.on_step},
                    candidates, task, symptom);
  }
  if (result.conclusion != Conclusion::kUnfinished) fs::remove_all(folder);
  return result;
}

BisectRequest BisectRequestFor(const History& history, const Finding& finding) {
  const Item& item = WorstItem(finding);
  const Night night = history.FindNight(finding.opened).value();

  BisectRequest search;
  search.job = JobOf(FindRow(history, night, item.key).value());
  Task& task = search.job.task;
  search.bad = RevisionOf(history, item.build);
  if (finding.kind == Kind::kFailure) {
    search.good = RevisionOf(history, LastPassingBuild(history, night, item.key));
    return search;
  }
  search.good = RevisionOf(history, item.change.against.build);
  if (item.metric == Metric::kBaseline) task.subject.backend = task.baseline;
  task.baseline.clear();
  search.symptom = {IsLatency(item.metric) ? Metric::kLatency : item.metric, item.change.verdict};
  // Later nights move the finding's newer end, which would start the search afresh.
  if (finding.bisection && finding.bisection->conclusion == Conclusion::kUnfinished) {
    search.bad = finding.bisection->bad;
  }
  return search;
}

void Record(History& history, const std::string& id, const Bisection& bisection) {
  history.Atomically([&] {
    Finding finding = history.FindFinding(id).value();
    finding.bisection = bisection;
    history.Save(finding);
    const Night opened = history.FindNight(finding.opened).value();
    for (Night night : {opened, history.LastFinishedNight(opened.suite).value()}) {
      const auto copy = std::ranges::find(night.findings, id, &Finding::id);
      if (copy == night.findings.end()) continue;
      copy->bisection = bisection;
      history.Save(night);
    }
  });
}

}  // namespace nightbench
