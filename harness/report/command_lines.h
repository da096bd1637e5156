#pragma once

#include <filesystem>
#include <string>

#include "harness/records/build.h"
#include "harness/records/finding.h"

// The commands that a report offers, ready to paste into a shell.
namespace nightbench {

// Empty for a finding that is not stored, or that is no loss or failure.
std::string ReproLine(const Finding& finding, const std::filesystem::path& results);

// Runs a night's row again, with the build that the night stored.
std::string ReproLine(const Row& row, const std::filesystem::path& results);

// Measures the case on any machine, where `repro` needs this one's history.
std::string RunLine(const Task& task, const Environment& variables);

}  // namespace nightbench
