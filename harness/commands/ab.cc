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

Row Measure(const Arguments& arguments, const Config& config, const Job& job, const OldSide& old) {
  Scratch scratch("ab of " + job.task.subject.model, 1, config.results);
  scratch.context.check = !arguments.Has("--no-check");
  scratch.context.must_pair = true;
  std::vector metrics = MetricsOfOneBackend();
  const auto only = arguments.Choice("--metric", Names(metrics));
  if (only) metrics = {Named<Metric>(*only).value()};
  return MeasureRow(scratch.context, job, HistoryOf(old, metrics));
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

// What one side runs: MODEL on a build, or a model file on the current build.
struct Choice {
  std::string build = "current";
  std::string model;
};

Choice ChoiceOf(const Arguments& arguments, const char* option) {
  const std::string text = arguments.Text(option).value_or("current");
  if (IsOnnxFile(text) && text.find('=') == std::string::npos)
    return {.model = *arguments.ExistingFile(option)};
  if (!arguments.Has("MODEL"))
    throw UsageError("MODEL is required, unless both --old and --new are ONNX files");
  return {text, RequestFrom(arguments).task.subject.model};
}

ExitStatus Ab(const Arguments& arguments) {
  if (arguments.Has("MODEL") && arguments.All("MODEL").size() > 1)
    throw UsageError("ab takes one MODEL; give two files as --old a.onnx --new b.onnx");
  const Config config = ConfigFrom(arguments);
  const Choice old_choice = ChoiceOf(arguments, "--old"), new_choice = ChoiceOf(arguments, "--new");
  Request request = RequestFrom(arguments);
  Config planned = config;
  const auto new_spec =
      SpecFromArgument("--new", new_choice.build, config, request.task.subject.backend);
  planned.build = new_spec.value_or(config.build);
  Planner planner(planned);
  request.against = "none";
  request.task.placement.threads = ThreadsFrom(arguments);
  request.task.subject.model = new_choice.model;
  Job job = planner.Plan(request);

  const Case& subject = job.task.subject;
  OldSide old = {BuildFromArgument("--old", old_choice.build, config, planner, subject), {}};
  if (old_choice.model != new_choice.model) {
    request.task.subject.model = old_choice.model;
    old.subject = planner.Plan(request).task.subject;
  }
  if (!new_spec) job.build = BuildFromArgument("--new", new_choice.build, config, planner, subject);

  const Outcome outcome = OutcomeOf({Measure(arguments, config, job, old)});
  nlohmann::json document = AsJson(outcome);
  document.update(outcome.rows.front());
  arguments.Print(document, FormatChanges(outcome.rows.front()) + FormatDifferences(outcome) +
                                FormatFindings(outcome.findings));
  return ExitStatusOf(outcome);
}

}  // namespace

Subcommand AbSubcommand() {
  return {"ab", "Give a paired verdict on two builds or two model files, now",
          "ab rexnet_100 --batch 1 --threads 1 --old ../before/build --new current",
          CaseOptions(
              {{.name = "MODEL",
                .value = "",
                .help = kModelOption.help,
                .aliases = kModelOption.aliases,
                .repeats = true},
               {"--old", "BUILD",
                "A folder, a native worker or Python, a build as JSON or a .json file, NAME=VALUE, "
                "git:REVISION, a night's id, current, or a model's .onnx file",
                /*required=*/true},
               {"--new", "BUILD", "Likewise; current by default"},
               {"--metric", "NAME", "Judge only latency, tail, compile or memory"},
               kThreadsOption,
               kResultsOption,
               kNoCheckOption}),
          Ab};
}

}  // namespace nightbench
