#pragma once

#include <optional>
#include <string>

#include "harness/history/history.h"
#include "harness/records/outcome.h"
#include "harness/upstream/readers.h"

// Upstream's results as nights. Nothing can be run again, so every verdict is unpaired.
namespace nightbench {

// A latency that moved by `threshold` or more, as a fraction, is slower or faster.
Outcome CompareImported(const Imported& before, const Imported& after, double threshold);

// Stores the next night of `suite`, judged against the one before with the noise that the history
// shows. Returns nothing if it is there already. Throws UsageError if a later one is.
std::optional<Outcome> ImportNight(History& history, const std::string& suite, Imported imported);

}  // namespace nightbench
