// What the history still needs, suite by suite.

#include <nlohmann/json.hpp>

#include "harness/history/query.h"
#include "harness/records/json.h"

namespace nightbench {

// Only nights that ran count: not imported ones, nor those that were abandoned.
long History::OldestKept(const std::string& suite, int nights) const {
  if (nights == 0) return 0;
  return Query(*this,
               "SELECT number FROM nights WHERE suite = ? AND data ->> '$.state' != 'abandoned' "
               "AND data ->> '$.host.fingerprint' != ? ORDER BY number DESC LIMIT 1 OFFSET ?",
               suite, kImportedHost, nights - 1)
      .Number();
}

std::set<std::string> History::NeededBuilds(const std::string& suite, int nights) const {
  std::set<std::string> builds;
  for (const std::string& each : Suites()) {
    const int kept = each == suite ? nights : LastNights(1, each).at(0).keep_builds;
    Query recent(
        *this,
        "SELECT DISTINCT build, baseline_build FROM nights CROSS JOIN rows ON night = number "
        "WHERE suite = ? AND number >= ? AND host != ?",
        each, OldestKept(each, kept), kImportedHost);
    while (recent.Next()) builds.insert({recent[0].getString(), recent[1].getString()});
  }
  // A suite that runs on several kinds of host is compared with the last row of each.
  Query keys(*this,
             "SELECT DISTINCT suite, key, host FROM rows JOIN nights ON night = number "
             "WHERE host != ?",
             kImportedHost);
  while (keys.Next()) {
    const auto row = LastPassingRow(keys[0].getString(), keys[1].getString(), keys[2].getString());
    if (!row) continue;
    builds.insert({row->build, row->baseline_build});
    for (const auto& [metric, anchor] : row->anchors) builds.insert(anchor.reference.build);
  }
  for (const Finding& finding : Findings(State::kOpen)) {
    for (const Item& item : finding.items) builds.insert({item.build, item.change.against.build});
  }
  return builds;
}

std::set<std::string> History::BuildIds() const {
  return Query(*this, "SELECT id FROM builds").Texts();
}

void History::ForgetInspections(const std::set<std::string>& builds) {
  Query(*this, "DELETE FROM inspections WHERE build IN (SELECT value FROM json_each(?))",
        Dump(builds))
      .Run();
}

std::vector<std::string> History::Prune(const std::string& suite, int nights,
                                        const std::set<std::string>& unused) {
  const long oldest = OldestKept(suite, nights);
  Query(
      *this,
      "DELETE FROM pairs WHERE night IN (SELECT number FROM nights WHERE suite = ? AND number < ?)",
      suite, oldest)
      .Run();
  ForgetInspections(unused);
  return Query(*this, "SELECT json_quote(id) FROM nights WHERE suite = ? AND number < ?", suite,
               oldest)
      .All<std::string>();
}

}  // namespace nightbench
