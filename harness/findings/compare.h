#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/history/history.h"
#include "harness/records/outcome.h"

namespace nightbench {

// Rows to compare without running anything. All but the rows may be empty.
struct StoredNight {
  Night night;
  std::vector<Row> rows;
  std::map<std::string, Series> series;  // By key.
  std::map<std::string, Build> builds;   // By id.
};

StoredNight ReadStoredNight(const History& history, const Night& night);

// A verdict is paired only where one night was measured beside the other's very build.
Outcome CompareNights(const StoredNight& before, const StoredNight& after);

// The findings that these rows raise, after `others`. They are stored nowhere, and numbered from 1.
Outcome OutcomeOf(std::vector<Row> rows, std::vector<Finding> others = {});

}  // namespace nightbench
