#include "harness/night/scrub.h"

#include <fmt/ranges.h>

#include <spdlog/spdlog.h>
#include <nlohmann/json.hpp>

#include "harness/commands/arguments/config.h"
#include "harness/host/lock.h"
#include "harness/night/results.h"
#include "harness/night/sound_history.h"
#include "harness/report/terminal/table.h"

namespace nightbench {
namespace {

ExitStatus Scrub(const Arguments& arguments) {
  const Config config = ConfigFrom(arguments);
  RequireSoundHistory(config.results);
  // A folder without a history is refused before a lock is made in it.
  const History exists(config.results, History::Access::kRead);
  const Lock lock(NightLockPath(config.results), "scrubbing");
  const std::set<std::string> names = ScrubResults(config);
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(config.results)) {
    if (file.stem() == History::FileIn("") || (file == PartsIn(config.results) && !is_empty(file)))
      spdlog::warn("{} is an older copy of the history, and was not cleaned", file.string());
  }
  arguments.Print(
      {{"variables", names}},
      names.empty() ? "The history holds no value that could be a secret.\n"
                    : Printable(fmt::format("Removed the values of {}.", fmt::join(names, ", "))) +
                          "\nCopies of the folder and its reports still hold them: replace any "
                          "that is a secret.\n");
  return ExitStatus::kClean;
}

}  // namespace

Subcommand ScrubSubcommand() {
  return {
      "scrub",
      "Remove the values of variables that the first release stored",
      "scrub --config nightly.json",
      {kResultsOption, {"--config", "FILE", "For its results folder, snapshots and public_env"}},
      Scrub};
}

}  // namespace nightbench
