#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/base/text.h"
#include "harness/commands/arguments/config.h"
#include "harness/fleet/parts.h"
#include "harness/night/results.h"
#include "harness/night/sound_history.h"
#include "harness/report/data.h"
#include "harness/report/figures.h"
#include "harness/report/terminal/text.h"
#include "harness/source/commit_builder.h"
#include "harness/unattended/nightly.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

void PrintPlan(const Arguments& arguments, const Suite& suite, const fs::path& results) {
  const History history = HistoryIn(results);
  double seconds = 0;
  for (const Job& job : suite.jobs) seconds += EstimateSeconds(history, suite.name, job);
  nlohmann::json document = AsJson(suite.jobs);
  document["estimate_s"] = seconds;
  arguments.Print(document, fmt::format("{}\n{} cases, in about {}\n", FormatPlan(suite.jobs),
                                        suite.jobs.size(), FormatDuration(seconds)));
}

NightlyOptions OptionsFrom(const Arguments& arguments) {
  return {arguments.Choice("--fail-on", {"new", "open"}) == "open",
          [&](const Outcome& outcome, const std::string& summary) {
            arguments.Print(AsJson(outcome), summary);
          }};
}

ExitStatus MeasurePart(const Arguments& arguments, const Config& config) {
  const auto total = arguments.Count("--total-partitions", kMaxParts);
  const auto id = ParseNumber<int>(arguments.Text("--partition-id").value_or(""));
  if (!total || !id || *id < 0 || *id >= *total) {
    throw UsageError("a part needs --total-partitions N, and a --partition-id from 0 to N - 1");
  }
  Outcome part;
  part.rows = Parts(Built(config)).Measure(*id, *total);
  arguments.Print(AsJson(part), FormatOutcome(part));
  // Failures and regressions are for the merge to judge.
  return ExitStatusOf(part) == ExitStatus::kUnfinished ? ExitStatus::kUnfinished
                                                       : ExitStatus::kClean;
}

ExitStatus Nightly(const Arguments& arguments) {
  Config config = ConfigFrom(arguments);
  if (arguments.Has("--deadline")) config.deadline_s = arguments.Positive("--deadline");
  const NightlyOptions options = OptionsFrom(arguments);
  if (arguments.Has("--dry-run")) {
    PrintPlan(arguments, Planner(config).PlanSuite(), config.results);
    return ExitStatus::kClean;
  }
  if (arguments.Has("--total-partitions") || arguments.Has("--partition-id")) {
    return MeasurePart(arguments, config);
  }
  return RunNightly(config, options);
}

ExitStatus Merge(const Arguments& arguments) {
  return MergeNightly(ConfigFrom(arguments), OptionsFrom(arguments));
}

std::vector<Option> NightOptionsAnd(std::vector<Option> more) {
  more.insert(
      more.begin(),
      {{"--config", "FILE", "The suite: a file, - for stdin, or a shipped one such as quick",
        /*required=*/true},
       kResultsOption,
       {"--fail-on", "new|open", "Whether older open findings also give exit status 1"}});
  return more;
}

}  // namespace

Subcommand NightlySubcommand() {
  return {"nightly", "Run a suite, and compare it with the prior night",
          "nightly --config nightly.json",
          NightOptionsAnd(
              {{"--deadline", "SECONDS", "Skip the cases that are not finished by then"},
               {"--total-partitions", "N", "Measure only one of N parts, for a later merge"},
               {"--partition-id", "ID", "Which part, from 0"},
               {"--dry-run", "", "List the cases, and estimate how long they will take"}}),
          Nightly};
}

Subcommand MergeSubcommand() {
  return {"merge", "Make one night of the parts that nightly --partition-id measured",
          "merge --config nightly.json", NightOptionsAnd({}), Merge};
}

}  // namespace nightbench
