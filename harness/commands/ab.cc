#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/commands/arguments/build.h"
#include "harness/commands/arguments/case.h"
#include "harness/commands/arguments/config.h"
#include "harness/commands/scratch.h"
#include "harness/findings/compare.h"
#include "harness/measure/measure.h"
#include "harness/records/json.h"
#include "harness/report/data.h"
#include "harness/report/terminal/table.h"
#include "harness/report/terminal/text.h"

namespace nightbench {
namespace {

Row Measure(const Arguments& arguments, const Config& config, const Job& job,
            const Build& old_build) {
  Scratch scratch("ab of " + job.task.subject.model, 1, config.results);
  scratch.context.check = !arguments.Has("--no-check");
  scratch.context.must_pair = true;
  std::vector metrics = MetricsOfOneBackend();
  const auto only = arguments.Choice("--metric", Names(metrics));
  if (only) metrics = {Named<Metric>(*only).value()};
  return MeasureRow(scratch.context, job, HistoryOf(scratch.context, old_build, metrics));
}

// Unless a finding lists them.
std::string FormatDifferences(const Outcome& outcome) {
  const auto& explanations = outcome.rows.front().explanations;
  const auto lists = [](const Finding& finding) {
    return !finding.explanation.differences.empty();
  };
  const auto same = [](const auto& entry) { return entry.second.differences.empty(); };
  if (!explanations.empty() && std::ranges::all_of(explanations, same))
    return "\nBoth sides are the same build.\n";
  if (explanations.empty() || std::ranges::any_of(outcome.findings, lists)) return "";
  constexpr size_t kMostListed = 12;
  const std::vector<std::string>& lines = explanations.begin()->second.differences;
  std::string text = "\nThe builds differ in:\n";
  for (size_t i = 0; i < std::min(lines.size(), kMostListed); ++i)
    text += "    " + Printable(lines[i]) + "\n";
  return lines.size() > kMostListed ? text + "    and more, which --json lists\n" : text;
}

ExitStatus Ab(const Arguments& arguments) {
  const Config config = ConfigFrom(arguments);
  const std::string new_text = arguments.Text("--new").value_or("current");
  Request request = RequestFrom(arguments);
  Config planned = config;
  const auto new_spec = SpecFromArgument("--new", new_text, config, request.task.subject.backend);
  planned.build = new_spec.value_or(config.build);
  Planner planner(planned);
  request.against = "none";
  request.task.placement.threads = ThreadsFrom(arguments);
  Job job = planner.Plan(request);

  const Case& subject = job.task.subject;
  const Build old_build =
      BuildFromArgument("--old", *arguments.Text("--old"), config, planner, subject);
  if (!new_spec) job.build = BuildFromArgument("--new", new_text, config, planner, subject);
  RequireSameSecrets(old_build, job.build);

  const Outcome outcome = OutcomeOf({Measure(arguments, config, job, old_build)});
  nlohmann::json document = AsJson(outcome);
  document.update(outcome.rows.front());
  arguments.Print(document, FormatChanges(outcome.rows.front()) + FormatDifferences(outcome) +
                                FormatFindings(outcome.findings));
  return ExitStatusOf(outcome);
}

}  // namespace

Subcommand AbSubcommand() {
  return {"ab", "Give a paired verdict on two builds, now",
          "ab rexnet_100 --batch 1 --threads 1 --old ../before/build --new current",
          CaseOptions(
              {kModelOption,
               {"--old", "BUILD",
                "A folder, a native worker or Python, a build as JSON or a .json file, NAME=VALUE, "
                "git:REVISION, a night's id, or current",
                /*required=*/true},
               {"--new", "BUILD", "Likewise; current by default"},
               {"--metric", "NAME", "Judge only latency, compile or memory"},
               kThreadsOption,
               kResultsOption,
               kNoCheckOption}),
          Ab};
}

}  // namespace nightbench
