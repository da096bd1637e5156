#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/commands/shared.h"
#include "harness/night/night.h"
#include "harness/night/nightly.h"
#include "harness/report/data.h"
#include "harness/report/table.h"
#include "harness/report/text.h"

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

ExitStatus Nightly(const Arguments& arguments) {
  Config config = ConfigFrom(arguments);
  const bool count_older = arguments.Choice("--fail-on", {"new", "open"}) == "open";
  if (arguments.Has("--deadline")) config.deadline_s = arguments.Positive("--deadline");
  config.results = fs::absolute(arguments.Text("--results").value_or(config.results));
  const Suite suite = Planner(config).PlanSuite();
  if (arguments.Has("--dry-run")) {
    PrintPlan(arguments, suite, config.results);
    return ExitStatus::kClean;
  }
  const Outcome outcome = RunNightly(config, suite);
  arguments.Print(AsJson(outcome),
                  fmt::format("{}\nSaved in {}\n", FormatOutcome(outcome, config.results),
                              (config.results / outcome.night->id).string()));
  return ExitStatusOf(outcome, count_older);
}

}  // namespace

Subcommand NightlySubcommand() {
  return {"nightly",
          "Run a suite, and compare it with the prior night",
          "nightly --config configs/quick.json",
          {{"--config", "FILE", "The suite", /*required=*/true},
           {"--results", "DIR", "The folder of the nights; the config's by default"},
           {"--deadline", "SECONDS", "Skip the cases that are not finished by then"},
           {"--fail-on", "new|open", "Whether older open findings also give exit status 1"},
           {"--dry-run", "", "List the cases, and estimate how long they will take"}},
          Nightly};
}

}  // namespace nightbench
