#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/history/history.h"

namespace nightbench {

// Settles the stored findings against a night's rows, and stores them with the new ones and with
// `notes`. Returns what the night reports: all that is new, and all that is still open. A row whose
// failure was accepted is marked as expected.
std::vector<Finding> UpdateFindings(History& history, const Night& night, std::span<Row> rows,
                                    std::vector<Finding> notes);

// Closes an open finding, and makes the latest build the anchor of its rows. Throws UsageError.
Finding AcceptFinding(History& history, const std::string& id, const std::string& reason);

// As "F3" is, in either letter case.
bool IsFindingId(const std::string& text);

// Throws a UsageError that lists the open ones.
Finding RequireFinding(const History& history, const std::string& id);

}  // namespace nightbench
