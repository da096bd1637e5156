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

struct ImportedNight {
  Outcome outcome;
  bool is_new = false;  // Else the history had it already.
};

// Stores the next night of `suite`, judged against the one before with the noise that the history
// shows. Throws UsageError if a later one is there.
ImportedNight ImportNight(History& history, const std::string& suite, Imported imported);

// Of a date such as 2023-12-04, as a Unix time. Throws UsageError for any other text.
long NoonOf(const std::string& date);

}  // namespace nightbench
