#include <limits>
#include <nlohmann/json.hpp>

#include "harness/commands/arguments/config.h"
#include "harness/commands/arguments/night.h"
#include "harness/night/results.h"

namespace nightbench {
namespace {

std::vector<NamedNight> NightsFrom(const Arguments& arguments) {
  const std::filesystem::path results = ResultsFrom(arguments);
  std::vector<NamedNight> nights;
  if (arguments.Has("NIGHT")) {
    for (const std::string& name : arguments.All("NIGHT")) {
      nights.push_back(FindNamedNight(name, arguments));
    }
  }
  if (arguments.Has("--all")) {
    const History history(results, History::Access::kRead);
    for (const Night& night : history.LastNights(std::numeric_limits<int>::max())) {
      if (night.finished > 0) nights.push_back({results, night});
    }
  }
  if (nights.empty()) nights.push_back(FindNamedNight("last", arguments));
  return nights;
}

// The findings are as the night left them, but for a commit that was found since.
Outcome StoredOutcome(const History& history, const Night& night) {
  Outcome outcome = {night, history.Rows(night), night.findings};
  for (Finding& finding : outcome.findings) {
    const auto stored = history.FindFinding(finding.id);
    if (stored && stored->id == finding.id) finding.bisection = stored->bisection;
  }
  return outcome;
}

ExitStatus Report(const Arguments& arguments) {
  std::set<std::filesystem::path> folders;
  nlohmann::json document;
  std::string text;
  for (const auto& [results, night] : NightsFrom(arguments)) {
    const History history(results, History::Access::kRead);
    PublishNight(results, history, StoredOutcome(history, night));
    folders.insert(results);
    document["reports"].push_back(ReportIn(results, night).string());
    text += ReportIn(results, night).string() + "\n";
  }
  for (const auto& results : folders) {
    PublishIndex(results, History(results, History::Access::kRead));
  }
  arguments.Print(document, text);
  return ExitStatus::kClean;
}

}  // namespace

Subcommand ReportSubcommand() {
  return {"report",
          "Write a night's page and its other files again, from the history",
          "report 2027-01-02",
          {{.name = "NIGHT",
            .value = "",
            .help = "Ids or folders, or previous; last by default",
            .repeats = true},
           {"--all", "", "Every finished night"},
           kResultsOption,
           kResultsConfigOption},
          Report};
}

}  // namespace nightbench
