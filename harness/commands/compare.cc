#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "harness/commands/shared.h"
#include "harness/findings/compare.h"
#include "harness/report/data.h"
#include "harness/report/text.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

// By its id, by its folder, or as "last" or "previous".
StoredNight ReadNight(const std::string& name, fs::path results) {
  constexpr int kNightsToList = 10;
  std::string id = name;
  if (fs::exists(fs::path(name) / "night.json")) {
    results = fs::canonical(name).parent_path();
    id = fs::canonical(name).filename();
  }
  const History history(results, History::Access::kRead);
  std::vector<std::string> recent;
  for (const Night& night : history.LastNights(kNightsToList)) {
    if (night.finished > 0) recent.push_back(night.id);
  }
  if (id == "last" && !recent.empty()) id = recent[0];
  if (id == "previous" && recent.size() > 1) id = recent[1];
  const auto night = history.FindNight(id);
  if (!night || night->finished == 0) {
    throw UsageError(fmt::format("{} has no finished night '{}'; its latest are: {}",
                                 results.string(), name, fmt::join(recent, ", ")));
  }
  return ReadStoredNight(history, *night);
}

ExitStatus Compare(const Arguments& arguments) {
  const Outcome outcome = CompareNights(ReadNight(*arguments.Text("OLD"), ResultsFrom(arguments)),
                                        ReadNight(*arguments.Text("NEW"), ResultsFrom(arguments)));
  arguments.Print(AsJson(outcome), FormatOutcome(outcome));
  return ExitStatusOf(outcome);
}

}  // namespace

Subcommand CompareSubcommand() {
  return {"compare",
          "Compare two stored nights",
          "compare previous last",
          {{"OLD", "", "A night's id or folder, or last, or previous"},
           {"NEW", "", "Likewise"},
           kResultsOption},
          Compare};
}

}  // namespace nightbench
