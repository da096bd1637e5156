#pragma once

#include <optional>
#include <string>

#include "harness/history/history.h"
#include "harness/records/job.h"

// From what a night stored, back to what can be measured again.
namespace nightbench {

// Only such a finding can be replayed or bisected.
bool BlamesABuild(const Finding& finding);

// The first item that is not fixed, if any is.
const Item& WorstItem(const Finding& finding);

std::optional<Row> FindRow(const History& history, const Night& night, const std::string& key);

// The row's task, placed on this host. It has no builds yet.
Job JobOf(const Row& row);

}  // namespace nightbench
