#include "harness/commands/arguments/night.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include "harness/base/error.h"
#include "harness/commands/arguments/config.h"
#include "harness/history/history.h"

namespace nightbench {

namespace fs = std::filesystem;

NamedNight FindNamedNight(const std::string& name, const Arguments& arguments) {
  constexpr int kNightsToList = 10;
  const Config config = ConfigFrom(arguments);
  fs::path results = config.results;
  std::string id = name;
  if (fs::exists(fs::path(name) / "night.json")) {
    results = fs::canonical(name).parent_path();
    id = fs::canonical(name).filename();
  }
  const History history(results, History::Access::kRead);
  const auto finished = [&](const std::string& suite) {
    std::vector<Night> nights = history.LastNights(kNightsToList, suite);
    std::erase_if(nights, [](const Night& night) { return night.finished == 0; });
    return nights;
  };
  const std::vector<Night> latest = finished(arguments.Has("--config") ? config.suite : "");
  std::vector<std::string> recent;
  std::ranges::transform(latest, std::back_inserter(recent), &Night::id);
  if (id == "last" && !latest.empty()) id = latest[0].id;
  if (id == "previous" && !latest.empty()) {
    const std::vector<Night> of_suite = finished(latest[0].suite);
    if (of_suite.size() < 2) {
      throw UsageError(fmt::format("night {} is the first of suite {}, so there is no previous one",
                                   latest[0].id, latest[0].suite));
    }
    id = of_suite[1].id;
  }
  const auto night = history.FindNight(id);
  if (!night || night->finished == 0) {
    throw UsageError(fmt::format("{} has no finished night '{}'; its latest are: {}",
                                 results.string(), name, fmt::join(recent, ", ")));
  }
  return {results, *night};
}

}  // namespace nightbench
