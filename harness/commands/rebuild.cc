#include "harness/night/rebuild.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/commands/arguments/config.h"
#include "harness/host/lock.h"
#include "harness/night/results.h"
#include "harness/night/sound_history.h"

namespace nightbench {
namespace {

bool IsSound(const std::filesystem::path& results) {
  try {
    RequireSoundHistory(results);
    return true;
  } catch (const UnsoundHistory&) {
    return false;
  }
}

ExitStatus Rebuild(const Arguments& arguments) {
  const std::filesystem::path results = ResultsFrom(arguments);
  if (!std::filesystem::is_directory(results))
    throw UsageError("there is no folder " + results.string());
  const Lock lock(NightLockPath(results), "rebuilding the history");
  if (IsSound(results)) {
    arguments.Print({{"rebuilt", false}}, "The history is sound, and is left as it is.\n");
    return ExitStatus::kClean;
  }
  const auto [nights, open_findings, old_history] = RebuildHistory(results);
  std::string text =
      fmt::format("Rebuilt the history. Nights: {}. Open findings: {}.\n", nights, open_findings);
  if (!old_history.empty()) text += fmt::format("The old file is now {}\n", old_history.string());
  arguments.Print({{"rebuilt", true},
                   {"nights", nights},
                   {"open_findings", open_findings},
                   {"old_history", old_history.string()}},
                  text);
  return ExitStatus::kClean;
}

}  // namespace

Subcommand RebuildSubcommand() {
  return {"rebuild",
          "Make a lost or damaged history again from the nights' own files",
          "rebuild --results results",
          {kResultsOption, kResultsConfigOption},
          Rebuild};
}

}  // namespace nightbench
