#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/records/differences.h"
#include "harness/report/pages/parts.h"

namespace nightbench {

nlohmann::json SoftwareOf(const std::vector<Row>& rows, const History& history) {
  std::set<std::array<std::string, 2>> pairs;
  for (const Row& row : rows) {
    for (Metric metric : {Metric::kLatency, Metric::kBaseline}) {
      const auto change = row.metrics.find(metric);
      pairs.insert({change == row.metrics.end() ? "" : change->second.against.build,
                    AsReference(row, metric).build});
    }
  }

  bool compared = false;
  std::vector<std::string> changes;
  std::map<std::string, std::array<std::set<std::string>, 2>> versions;  // Old and new.
  for (const auto& ids : pairs) {
    const std::array builds = {history.FindBuild(ids[0]), history.FindBuild(ids[1])};
    for (size_t side = 0; side < builds.size(); ++side) {
      if (!builds[side]) continue;
      const std::string& revision = builds[side]->program.revision;
      if (!revision.empty()) versions["revision"][side].insert(revision);
      for (const auto& [name, value] : builds[side]->versions) versions[name][side].insert(value);
    }
    // An imported build is known by its versions alone.
    if (!builds[0] || !builds[1] || builds[1]->fingerprint.empty()) continue;
    compared = true;
    for (const std::string& line : Differences(*builds[0], *builds[1])) {
      if (std::ranges::find(changes, line) == changes.end()) changes.push_back(line);
    }
  }

  nlohmann::json table = nlohmann::json::array();
  for (const auto& [name, sides] : versions) {
    const std::string before = fmt::to_string(fmt::join(sides[0], ", "));
    const std::string after = fmt::to_string(fmt::join(sides[1], ", "));
    table.push_back({{"name", name}, {"old", before}, {"new", after}});
    if (!compared && !before.empty() && before != after) {
      changes.push_back(fmt::format("{}: {} -> {}", name, before, after));
    }
  }
  return {{"compared", compared}, {"changes", changes}, {"versions", table}};
}

}  // namespace nightbench
