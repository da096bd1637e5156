#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/commands/shared.h"
#include "harness/findings/compare.h"
#include "harness/measure/measure.h"
#include "harness/records/json.h"
#include "harness/report/data.h"
#include "harness/report/text.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

// Nothing if the text can only be the id of a night.
std::optional<BuildSpec> ParseBuildArgument(const std::string& text, BuildSpec current) {
  std::error_code not_a_path;
  if (text == "current") return current;
  if (Trim(text).starts_with('{')) return ParseBuild(text, fs::current_path());
  if (fs::is_directory(text, not_a_path)) {
    current.folder = fs::canonical(text);
    current.worker.clear();
  } else if (fs::is_regular_file(text, not_a_path)) {
    if (Lowercase(text).ends_with(".json")) {
      return ParseBuild(ReadFile(text, kMaxConfigBytes), fs::canonical(text).parent_path());
    }
    current.worker = fs::absolute(text);
  } else if (const size_t equals = text.find('='); equals != 0 && equals != std::string::npos) {
    const nlohmann::json build = {{"env", {{text.substr(0, equals), text.substr(equals + 1)}}}};
    for (const auto& [name, value] : ParseBuild(Dump(build), fs::current_path()).environment) {
      current.environment[name] = value;
    }
  } else {
    return std::nullopt;
  }
  return current;
}

// The build that ran this backend in a night, and this model if the night had it.
Build BuildOfNight(const fs::path& results, const std::string& id, const Case& subject) {
  std::optional<History> history;
  if (fs::exists(History::FileIn(results))) history.emplace(results, History::Access::kRead);
  const auto night = history ? history->FindNight(id) : std::nullopt;
  if (!night) {
    throw UsageError(fmt::format("'{}' is no file, folder or NAME=VALUE, nor a night in {}", id,
                                 results.string()));
  }
  std::string build;
  for (const Row& row : history->Rows(*night)) {
    const Case& ran = row.task.subject;
    if (row.status != Status::kPass || (!build.empty() && ran.model != subject.model)) continue;
    if (row.task.baseline == subject.backend) build = row.baseline_build;
    if (ran.backend == subject.backend) build = row.build;
  }
  if (build.empty()) throw UsageError(fmt::format("night {} did not run {}", id, subject.backend));
  return history->FindBuild(build).value();
}

Row Measure(const Arguments& arguments, const Job& job, const Build& old_build) {
  Scratch scratch("ab of " + job.task.subject.model, 1, ResultsFrom(arguments));
  scratch.bench.check = !arguments.Has("--no-check");
  scratch.bench.must_pair = true;
  const auto only = arguments.Choice("--metric", {"latency", "compile", "memory"});
  std::vector metrics = {Metric::kLatency, Metric::kCompile, Metric::kMemory};
  if (only) metrics = {Named<Metric>(*only).value()};
  return MeasureRow(scratch.bench, job, PastOf(scratch.bench, old_build, metrics));
}

ExitStatus Ab(const Arguments& arguments) {
  Config config = ConfigFrom(arguments);
  const BuildSpec current = config.build;
  const auto spec = [&](const std::string& option) {
    try {
      return ParseBuildArgument(arguments.Text(option).value_or("current"), current);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}: {}", option, error.what()));
    }
  };
  config.build = spec("--new").value_or(current);
  Planner planner(config);
  Request request = RequestFrom(arguments);
  request.against = "none";
  request.task.placement.threads = ThreadsFrom(arguments);
  Job job = planner.Plan(request);

  const auto build = [&](const std::string& option) {
    const Case& subject = job.task.subject;
    if (const auto given = spec(option)) return planner.BuildOf(subject.backend, *given);
    Build stored = BuildOfNight(ResultsFrom(arguments), *arguments.Text(option), subject);
    stored.program.secrets = job.build.program.secrets;
    return stored;
  };
  const Build old_build = build("--old");
  job.build = build("--new");

  const Outcome outcome = OutcomeOf({Measure(arguments, job, old_build)});
  nlohmann::json document = AsJson(outcome);
  document.update(outcome.rows.front());
  arguments.Print(document, FormatChanges(outcome.rows.front()) + FormatFindings(outcome.findings));
  return ExitStatusOf(outcome);
}

}  // namespace

Subcommand AbSubcommand() {
  return {"ab", "Give a paired verdict on two builds, now",
          "ab rexnet_100 --batch 1 --threads 1 --old ../before/build --new current",
          CaseOptions({kModelOption,
                       {"--old", "BUILD",
                        "A folder, a native worker, a build as JSON or a .json file, NAME=VALUE, a "
                        "night's id, or current",
                        /*required=*/true},
                       {"--new", "BUILD", "Likewise; current by default"},
                       {"--metric", "NAME", "Judge only latency, compile or memory"},
                       kThreadsOption,
                       kResultsOption,
                       kNoCheckOption}),
          Ab};
}

}  // namespace nightbench
