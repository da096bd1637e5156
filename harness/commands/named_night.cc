#include "harness/commands/named_night.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/base/error.h"
#include "harness/history/history.h"

namespace nightbench {

namespace fs = std::filesystem;

NamedNight FindNamedNight(const std::string& name, fs::path results) {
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
  return {results, *night};
}

}  // namespace nightbench
