#pragma once

#include <set>

#include "harness/config/config.h"

namespace nightbench {

// Takes the values of variables that the first release stored, and that are not known to be
// harmless, out of a results folder: from its history, its logs and the nights' files. The builds
// keep them in the private snapshots. Returns the variables' names. The caller holds the folder's
// lock.
std::set<std::string> ScrubResults(const Config& config);

}  // namespace nightbench
