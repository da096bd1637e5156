#include <fmt/format.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "harness/base/clock.h"
#include "harness/commands/arguments/config.h"
#include "harness/records/json.h"
#include "harness/report/terminal/table.h"
#include "harness/report/terminal/text.h"
#include "harness/unattended/health.h"

namespace nightbench {
namespace {

using nlohmann::json;

template <typename Value>
json OrNull(const std::optional<Value>& value) {
  return value ? json(*value) : json();
}

json AsJson(const Health& health) {
  json suites = json::array();
  for (const SuiteHealth& suite : health.suites) {
    suites.push_back({{"suite", suite.suite},
                      {"last", OrNull(suite.last)},
                      {"next", OrNull(suite.next)},
                      {"overdue", suite.overdue}});
  }
  return {{"running", OrNull(health.night)},
          {"measuring", OrNull(health.measuring)},
          {"suites", suites},
          {"findings", health.findings},
          {"problems", health.problems}};
}

std::string Format(const Health& health, const std::string& results) {
  std::string text = fmt::format("Running: {}\n", health.night.value_or("no night"));
  if (health.measuring) text += fmt::format("This host is held by {}\n", *health.measuring);
  Table table({"suite", "last night", "state", "finished", "next night"});
  for (const SuiteHealth& suite : health.suites) {
    const Night last = suite.last.value_or(Night());
    const bool interrupted = last.state == NightState::kRunning && !health.night;
    table.Add({suite.suite, suite.last ? last.id : "none",
               !suite.last   ? ""
               : interrupted ? "interrupted"
                             : Name(last.state),
               last.finished > 0 ? FormatTime(last.finished) : "",
               suite.next ? FormatTime(*suite.next) : "not scheduled"});
  }
  if (!health.suites.empty()) text += "\n" + table.Format();
  text +=
      health.findings.empty() ? "\nNo open findings.\n" : FormatFindings(health.findings, results);
  for (const std::string& problem : health.problems) text += fmt::format("Problem: {}\n", problem);
  return text;
}

ExitStatus ShowStatus(const Arguments& arguments) {
  const Config config = ConfigFrom(arguments);
  const std::filesystem::path& results = config.results;
  std::vector<Timetable> timetables;
  if (const auto file = arguments.Text("--config")) {
    // A schedule that no night has recorded dates from its file, so a cron that never ran shows.
    struct stat facts = {};
    timetables = {TimetableOf(config, stat(file->c_str(), &facts) == 0 ? facts.st_mtime : Now())};
  } else {
    timetables = StoredTimetables(results);
  }
  const Health health = ReadHealth(results, timetables, Now());
  arguments.Print(AsJson(health), Format(health, results));
  return health.problems.empty() ? ExitStatus::kClean : ExitStatus::kUnfinished;
}

}  // namespace

Subcommand StatusSubcommand() {
  return {
      "status",
      "Show the last and next nights and the open findings; fail if a night is overdue",
      "status --config nightly.json",
      {kResultsOption, {"--config", "FILE", "Show only this suite, from its own results folder"}},
      ShowStatus};
}

}  // namespace nightbench
