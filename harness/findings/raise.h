#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "harness/records/finding.h"

namespace nightbench {

// Says whether a finding of this kind would only repeat what is known about the item.
using Known = std::function<bool(Kind, const Item&)>;

// The failures, losses, improvements and unstable rows among `rows`, without ids. Rows that moved
// together share one finding.
std::vector<Finding> RaiseFindings(
    std::span<const Row> rows, const Known& known = [](Kind, const Item&) { return false; });

// One finding for the cases of `before` that have no row, if there are any. A case that a new row
// stands in for, at another size, is not missing.
std::optional<Finding> FindMissing(std::span<const Task> before, std::span<const Row> rows);

// The case of `before` that `task` stands in for: one of the same model and mode that is not among
// the keys of `now`.
const Task* ReplacedBy(const Task& task, std::span<const Task> before,
                       const std::set<std::string>& now);

// One line on the items that are not fixed.
std::string Summarize(Kind kind, const std::vector<Item>& items);

}  // namespace nightbench
