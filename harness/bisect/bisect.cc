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

Bisection Bisect(const Bench& bench, const Lineage& lineage, const Task& task,
                 const Symptom& symptom) {
  constexpr int kTriesForAKnownFailure = 5;
  Bisection result;
  result.key = Key(task.subject);
  result.good = lineage.commits.front().hash;
  result.bad = lineage.commits.back().hash;
  Trail trail(bench, lineage, result);
  try {
    if (!symptom.metric) {
      if (!SearchForFailure(trail, kTriesForAKnownFailure)) {
        result.conclusion = Conclusion::kNotReproduced;
      }
    } else if (symptom.direction || !SearchForFailure(trail, 1)) {
      SearchForSteps(trail, *symptom.metric, symptom.direction);
    }
  } catch (const SearchStopped& stop) {
    result.conclusion = stop.conclusion;
    result.note = stop.what();
  }
  return result;
}

Bisection BisectResumably(const Bench& bench, const fs::path& results, const Lineage& lineage,
                          const Task& task, const Symptom& symptom) {
  nlohmann::json question = {task, bench.night.host.fingerprint,
                             symptom.metric ? Name(*symptom.metric) : ""};
  for (const Commit& commit : lineage.commits) question.push_back(commit.hash);
  const fs::path folder = results / "bisections" / HashText(Dump(question));
  if (fs::exists(folder)) spdlog::warn("resuming the search in {}", Key(task.subject));

  Bisection result;
  {
    History journal(folder, History::Access::kCreate);
    Night night;
    night.host = bench.night.host;
    result = Bisect({.lab = bench.lab,
                     .history = journal,
                     .night = night,
                     .check = bench.check,
                     .deadline = bench.deadline,
                     .on_step = bench.on_step},
                    lineage, task, symptom);
  }
  if (result.conclusion != Conclusion::kUnfinished) fs::remove_all(folder);
  return result;
}

Inquiry InquireInto(const History& history, const Finding& finding) {
  const Item& item = WorstItem(finding);
  const Night night = history.FindNight(finding.opened).value();

  Inquiry inquiry;
  inquiry.job = JobOf(FindRow(history, night, item.key).value());
  Task& task = inquiry.job.task;
  inquiry.bad = RevisionOf(history, item.build);
  if (finding.kind == Kind::kFailure) {
    inquiry.good = RevisionOf(history, LastPassingBuild(history, night, item.key));
    return inquiry;
  }
  inquiry.good = RevisionOf(history, item.change.against.build);
  if (item.metric == Metric::kBaseline) task.subject.backend = task.baseline;
  task.baseline.clear();
  inquiry.symptom = {IsLatency(item.metric) ? Metric::kLatency : item.metric, item.change.verdict};
  // Later nights move the finding's newer end, which would start the search afresh.
  if (finding.bisection && finding.bisection->conclusion == Conclusion::kUnfinished) {
    inquiry.bad = finding.bisection->bad;
  }
  return inquiry;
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
