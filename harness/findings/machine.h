#pragma once

#include <optional>
#include <span>

#include "harness/records/night.h"

namespace nightbench {

// Tells the machine from the code. Returns the one finding for a host that changed, or whose speed
// did, and takes back each unpaired verdict in `rows` that the host's shift accounts for. A row
// that moved far by itself becomes a loss.
std::optional<Finding> BlameHost(const Night& night, const std::optional<Night>& prior,
                                 std::span<Row> rows);

}  // namespace nightbench
