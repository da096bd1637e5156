#pragma once

#include <set>

#include "harness/records/build.h"

// An old build's token may have been revoked, whether it is in a variable or in a short file. The
// build then borrows tonight's. It borrows as little as it can, since a setting that it borrowed
// would hide that setting's effect.
namespace nightbench {

// The sets of names and paths to try, the smallest first. Each has the secrets whose old values
// are not known.
std::vector<std::set<std::string>> WhatToBorrow(const Build& whole, const Environment& tonights);

Build WithBorrowed(Build whole, const std::set<std::string>& borrowed, const Environment& tonights);

}  // namespace nightbench
