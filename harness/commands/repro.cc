#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "harness/commands/shared.h"
#include "harness/findings/compare.h"
#include "harness/findings/ledger.h"
#include "harness/measure/measure.h"
#include "harness/records/json.h"
#include "harness/report/data.h"
#include "harness/report/text.h"

namespace nightbench {
namespace {

Build RequireBuild(const History& history, const std::string& id, const Config& config) {
  std::optional<Build> build = history.FindBuild(id);
  if (!build) throw UsageError("the history does not say how to start the build of this finding");
  build->program.secrets = ResolveProgram({}, config.build).secrets;
  return *std::move(build);
}

// Runs the item's row as its night did: the same task, with the build that was blamed against the
// last good one.
Row Replay(Scratch& scratch, const History& history, const Config& config, const Finding& finding,
           const Item& item) {
  const std::vector<Row> rows = history.Rows(history.FindNight(finding.opened).value());
  const Row& row = *std::ranges::find(rows, item.key, &Row::key);
  Job job;
  job.task = row.task;
  job.task.placement.threads = row.task.subject.threads;
  job.placement = PlanPlacement(ReadTopology(), job.task.placement);
  job.build = RequireBuild(history, item.build, config);
  if (finding.kind == Kind::kFailure) {
    // Starting what was never built would fail too, and prove nothing.
    const Program& program = job.build.program;
    const std::filesystem::path start = program.command.front();
    if (!program.revision.empty() && job.build.fingerprint.empty() && start.is_absolute() &&
        !std::filesystem::is_regular_file(start)) {
      throw UsageError(
          fmt::format("{0} blames revision {1}, which has no build to run; `nightbench bisect {0}` "
                      "builds it again",
                      finding.id, program.revision));
    }
    if (!row.baseline_build.empty())
      job.baseline = RequireBuild(history, row.baseline_build, config);
    return MeasureRow(scratch.bench, job);
  }

  if (item.metric == Metric::kBaseline) job.task.subject.backend = job.task.baseline;
  job.task.baseline.clear();
  scratch.history.Save(RequireBuild(history, item.change.against.build, config));
  Past past;
  past.prior[item.metric == Metric::kBaseline ? Metric::kLatency : item.metric] =
      item.change.against;
  return MeasureRow(scratch.bench, job, past);
}

std::vector<Row> ReplayAll(const Arguments& arguments, const History& history, Finding finding) {
  if (!arguments.Has("--all")) {
    const auto worst = std::ranges::find(finding.items, false, &Item::fixed);
    finding.items = {worst == finding.items.end() ? finding.items.front() : *worst};
  }
  const Config config = ConfigFrom(arguments);
  Scratch scratch("repro of " + finding.id, finding.items.size(), ResultsFrom(arguments));
  scratch.bench.check = finding.kind == Kind::kFailure;
  std::vector<Row> rows;
  for (const Item& item : finding.items) {
    rows.push_back(Replay(scratch, history, config, finding, item));
    scratch.progress.Advance();
  }
  return rows;
}

ExitStatus Repro(const Arguments& arguments) {
  const History history(ResultsFrom(arguments), History::Access::kRead);
  const Finding finding = RequireFinding(history, *arguments.Text("FINDING"));
  if (!IsLoss(finding.kind) && finding.kind != Kind::kFailure &&
      finding.kind != Kind::kImprovement) {
    throw UsageError(
        fmt::format("{} is of kind {}, which blames no build, so there is nothing to replay",
                    finding.id, Name(finding.kind)));
  }
  const Outcome outcome = OutcomeOf(ReplayAll(arguments, history, finding));
  const bool reproduced = std::ranges::any_of(outcome.findings, [&](const Finding& again) {
    return again.kind == finding.kind || (IsLoss(again.kind) && IsLoss(finding.kind));
  });
  const ExitStatus status = ExitStatusOf(outcome);

  nlohmann::json document = AsJson(outcome);
  document["reproduced"] = reproduced;
  std::string text;
  for (const Row& row : outcome.rows) text += (text.empty() ? "" : "\n") + FormatChanges(row);
  const char* otherwise =
      status == ExitStatus::kUnfinished ? "cannot be replayed" : "did not reproduce";
  arguments.Print(document, fmt::format("{}{}\n{} {}.\n", text, FormatFindings(outcome.findings),
                                        finding.id, reproduced ? "reproduces" : otherwise));
  return status;
}

}  // namespace

Subcommand ReproSubcommand() {
  return {"repro",
          "Replay a finding with the builds and settings that its night stored",
          "repro F3",
          {{"FINDING", "", "Its id, such as F3"},
           {"--all", "", "Replay each of its rows, not only the worst"},
           {"--config", "FILE", "For the secrets in its build's environment, which are not stored"},
           kResultsOption},
          Repro};
}

}  // namespace nightbench
