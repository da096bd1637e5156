#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "harness/base/text.h"
#include "harness/commands/arguments/config.h"
#include "harness/commands/arguments/night.h"
#include "harness/commands/scratch.h"
#include "harness/findings/compare.h"
#include "harness/findings/ledger.h"
#include "harness/findings/replay.h"
#include "harness/findings/unexplained.h"
#include "harness/measure/measure.h"
#include "harness/records/json.h"
#include "harness/report/data.h"
#include "harness/report/figures.h"
#include "harness/report/short_names.h"
#include "harness/report/terminal/table.h"
#include "harness/report/terminal/text.h"
#include "harness/upstream/formats.h"

namespace nightbench {
namespace {

Build RequireBuild(const History& history, const std::string& id, const std::string& backend,
                   const Config& config) {
  std::optional<Build> build = history.FindBuild(id);
  if (!build) throw UsageError("the history does not say how to start this build");
  // Only the variables count, so the config's own worker need not exist any more.
  Backend variables;
  if (config.backends.contains(backend)) variables.program = config.backends.at(backend).program;
  build->program.secrets = ResolveProgram(variables, config.build).secrets;
  return *std::move(build);
}

// Runs the item's row as its night did: the same task, with the build that was blamed against the
// last good one.
Row Replay(Scratch& scratch, const History& history, const Config& config, const Finding& finding,
           const Item& item) {
  const Row row = FindRow(history, history.FindNight(finding.opened).value(), item.key).value();
  Job job = JobOf(row);
  // A later night may have measured the item again, on another model file.
  if (const auto task = history.LastTaskOf(item.key, item.build)) job.task.subject = task->subject;
  std::string& backend = job.task.subject.backend;
  if (item.metric == Metric::kBaseline) backend = job.task.baseline;
  job.build = RequireBuild(history, item.build, backend, config);
  if (finding.kind == Kind::kFailure) {
    // Starting what was never built would fail too, and prove nothing.
    const Program& program = job.build.program;
    const std::filesystem::path start = program.command.front();
    if (!program.revision.empty() && job.build.fingerprint.empty() && start.is_absolute() &&
        !std::filesystem::is_regular_file(start)) {
      throw UsageError(fmt::format(
          "{0} blames revision {1}, which has no build to run; `bisect` builds it again",
          finding.id, program.revision));
    }
    if (!row.baseline_build.empty())
      job.baseline = RequireBuild(history, row.baseline_build, row.task.baseline, config);
    return MeasureRow(scratch.context, job);
  }

  job.task.baseline.clear();
  if (!item.change.unexplained) RequireBuild(history, item.change.against.build, backend, config);
  RowHistory earlier;
  earlier.find_side = [&](const std::string& build) {
    return FindOldSide(history, item.key, build);
  };
  earlier.prior[item.metric == Metric::kBaseline ? Metric::kLatency : item.metric] =
      item.change.against;
  // A tail of unknown cause is judged against what the latency has done.
  if (item.change.unexplained && item.metric == Metric::kTail)
    earlier.prior[Metric::kLatency] = row.metrics.at(Metric::kLatency).against;
  Row again = MeasureRow(scratch.context, job, earlier);
  if (item.change.unexplained) MarkUnexplainedLosses({&again, 1}, 0);
  return again;
}

std::vector<Row> ReplayAll(const Arguments& arguments, const History& history, Finding finding) {
  if (!arguments.Has("--all")) finding.items = {WorstItem(finding)};
  const Config config = ConfigFrom(arguments);
  Scratch scratch("repro of " + finding.id, finding.items.size(), config.results);
  scratch.context.check = finding.kind == Kind::kFailure;
  std::vector<Row> rows;
  for (const Item& item : finding.items) {
    rows.push_back(Replay(scratch, history, config, finding, item));
    scratch.progress.Advance();
  }
  return rows;
}

ExitStatus ReproFinding(const Arguments& arguments) {
  const History history(ResultsFrom(arguments), History::Access::kRead);
  const Finding finding = RequireFinding(history, *arguments.Text("WHAT"));
  if (!BlamesABuild(finding)) {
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

// The one row whose case has all the words. The first names the model.
Row ChooseRow(const std::vector<Row>& rows, const std::string& typed, const std::string& night) {
  const ShortNames shorten(rows);
  const std::vector<std::string_view> words = Words(typed);
  std::vector<const Row*> all, fitting;
  for (const Row& row : rows) {
    if (row.key == typed || shorten(row.key) == typed) return row;
    all.push_back(&row);
    if (!words.empty() &&
        (NamesModel(std::string(words.front()), NameOf(row.task.subject)) ||
         NamesModel(std::string(words.front()), row.task.subject.model)) &&
        HasWords(row.key, std::span(words).subspan(1))) {
      fitting.push_back(&row);
    }
  }
  if (fitting.size() == 1) return *fitting.front();
  std::string choices;
  for (const Row* row : fitting.empty() ? all : fitting) {
    choices += "\n  " + ShellQuote(shorten(row->key));
  }
  throw UsageError(Printable(fmt::format("'{}' fits {} rows of night {}; choose from:{}", typed,
                                         fitting.size(), night, choices)));
}

ExitStatus ReproRow(const Arguments& arguments) {
  const Config config = ConfigFrom(arguments);
  const auto [results, night] =
      FindNamedNight(arguments.Text("--night").value_or("last"), arguments);
  const History history(results, History::Access::kRead);
  const Row stored = ChooseRow(history.Rows(night), *arguments.Text("WHAT"), night.id);
  if (stored.host == kImportedHost) throw UsageError("an imported row has no build to run");

  Job job = JobOf(stored);
  job.build = RequireBuild(history, stored.build, stored.task.subject.backend, config);
  if (stored.baseline_build.empty()) {
    job.task.baseline.clear();
  } else {
    job.baseline = RequireBuild(history, stored.baseline_build, stored.task.baseline, config);
  }
  const Row row = MeasureRow(Scratch("repro of " + stored.key, 1, results).context, job);

  nlohmann::json document = row;
  document["stored"] = stored;
  std::string then = Name(stored.status);
  if (stored[Metric::kLatency]) then = FormatNumber(stored[Metric::kLatency], " ms");
  if (stored[Metric::kSpeedup]) then += ", speedup " + FormatNumber(stored[Metric::kSpeedup], "x");
  if (stored.host != row.host) then += ", on another kind of host";
  arguments.Print(document, fmt::format("{}\nNight {} had: {}\n", FormatCase(row), night.id, then));
  return ExitStatusOf({std::nullopt, {row}, {}});
}

ExitStatus Repro(const Arguments& arguments) {
  const bool of_finding = IsFindingId(*arguments.Text("WHAT"));
  if (arguments.Has(of_finding ? "--night" : "--all")) {
    throw UsageError("--night goes with a row, and --all with a finding");
  }
  return of_finding ? ReproFinding(arguments) : ReproRow(arguments);
}

}  // namespace

Subcommand ReproSubcommand() {
  return {
      "repro",
      "Replay a finding or a row with the builds and settings that its night stored",
      "repro F3",
      {{"WHAT", "",
        "A finding, such as F3, or a row's model and words, such as 'rexnet_100 amp t1'"},
       {"--all", "", "Replay each row of the finding, not only the worst"},
       {"--night", "NIGHT", "The night of the row: an id, a folder, or previous; last by default"},
       {"--config", "FILE", "For its results folder, and for secrets that the snapshots lack"},
       kResultsOption},
      Repro};
}

}  // namespace nightbench
