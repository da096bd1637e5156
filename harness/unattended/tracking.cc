#include "harness/unattended/tracking.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "harness/bisect/bisect.h"
#include "harness/findings/replay.h"
#include "harness/measure/local_machine.h"
#include "harness/night/night.h"
#include "harness/night/results.h"
#include "harness/records/json.h"
#include "harness/report/terminal/progress.h"

namespace nightbench {
namespace {

std::set<std::string> NeededCommits(const Config& config, const History& history) {
  std::set<std::string> commits;
  for (const std::string& id : history.NeededBuilds(config.suite, config.keep.builds)) {
    if (const auto build = history.FindBuild(id)) commits.insert(build->program.revision);
  }
  return commits;
}

// `absent` stands for the build, so that the findings know its commit and can be bisected.
Outcome FailNight(const Config& config, History& history, const Build& absent,
                  const std::string& reason) {
  Suite suite = Planner(config).PlanSuite();
  suite.expected_failures.clear();
  for (Job& job : suite.jobs) job.build = absent;
  LocalMachine machine(config.results, config.keep.snapshots);
  const Night night = OpenNight(machine, history, suite);
  history.Save(absent);
  for (const Job& job : suite.jobs) {
    Row row = BlankRow(job.task, Status::kFailToRun, reason);
    row.host = night.host.fingerprint;
    row.build = absent.id;
    history.Save(night, row);
  }
  return ConcludeNight(history, night, suite,
                       [&](const Outcome& ended) { Publish(config.results, history, ended); });
}

bool AwaitsBisection(const Finding& finding) {
  return finding.state == State::kOpen && BlamesABuild(finding) &&
         (!finding.bisection || finding.bisection->conclusion == Conclusion::kUnfinished);
}

// The night is complete before this starts, so nothing that goes wrong here may cost its report.
void BisectFindings(const Config& config, History& history, Outcome& outcome) {
  if (!config.bisect_s || std::ranges::none_of(outcome.findings, AwaitsBisection)) return;
  const Lock lock(HostLockPath(), "the bisections of " + config.suite);
  CommitBuilder builder(config);
  const Planner planner(config);
  LocalMachine machine(config.results, config.keep.snapshots);
  machine.LogTo(WorkerLogsIn(config.results, *outcome.night));
  Progress progress;
  const MeasureContext context = {.machine = machine,
                                  .history = history,
                                  .night = *outcome.night,
                                  .deadline = machine.Now() + *config.bisect_s,
                                  .on_step = progress.Steps()};
  for (Finding& finding : outcome.findings) {
    if (!AwaitsBisection(finding)) continue;
    Bisection result;
    try {
      const auto [job, symptom, good, bad] = BisectRequestFor(history, finding);
      if (good.empty() || good == bad) continue;  // No commit can be to blame.
      result =
          BisectResumably(context, config.results,
                          CandidatesOfCommits(builder, planner, job, good, bad), job.task, symptom);
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      result.note = error.what();
    }
    spdlog::info("bisection of {}: {} {}", finding.id, Name(result.conclusion), result.note);
    Record(history, finding.id, result);
    finding.bisection = result;
  }
  outcome.night->findings = outcome.findings;
  Publish(config.results, history, outcome);
}

Outcome MeasureNewest(const Config& config, History& history,
                      const std::function<Outcome(const Config&)>& measure) {
  Config built;
  {
    const Lock lock(HostLockPath(), "a build for " + config.suite);
    CommitBuilder builder(config);
    const Commit commit = builder.Wanted();
    std::set<std::string> needed = NeededCommits(config, history);
    needed.insert(commit.hash);
    builder.KeepOnly(needed);
    try {
      built = AtCommit(config, builder, commit);
    } catch (const BuildFailure& failure) {
      Program absent;
      absent.revision = commit.hash;
      absent.command = {builder.TreeOf(commit)};
      return FailNight(config, history, MakeBuild(absent), failure.what());
    }
  }
  return measure(built);
}

}  // namespace

Outcome TrackRepository(const Config& config, History& history,
                        const std::function<Outcome(const Config&)>& measure) {
  Outcome outcome = MeasureNewest(config, history, measure);
  BisectFindings(config, history, outcome);
  return outcome;
}

}  // namespace nightbench
