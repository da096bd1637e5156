#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/base/text.h"
#include "harness/commands/shared.h"
#include "harness/fleet/parts.h"
#include "harness/report/data.h"
#include "harness/report/table.h"
#include "harness/report/text.h"
#include "harness/source/workshop.h"
#include "harness/unattended/nightly.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

void PrintPlan(const Arguments& arguments, const Suite& suite, const fs::path& results) {
  std::optional<History> history;
  if (fs::exists(History::FileIn(results))) history.emplace(results, History::Access::kRead);
  double seconds = 0;
  for (const Job& job : suite.jobs) seconds += EstimateSeconds(history ? &*history : nullptr, job);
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
  const Config config = NightConfigFrom(arguments);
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
  return MergeNightly(NightConfigFrom(arguments), OptionsFrom(arguments));
}

std::vector<Option> NightOptionsAnd(std::vector<Option> more) {
  more.insert(more.begin(),
              {{"--config", "FILE", "The suite; - for stdin", /*required=*/true},
               {"--results", "DIR", "The folder of the nights; the config's by default"},
               {"--fail-on", "new|open", "Whether older open findings also give exit status 1"}});
  return more;
}

}  // namespace

Subcommand NightlySubcommand() {
  return {"nightly", "Run a suite, and compare it with the prior night",
          "nightly --config configs/quick.json",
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
