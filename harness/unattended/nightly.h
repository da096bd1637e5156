#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "harness/config/config.h"

#include "harness/records/outcome.h"

namespace nightbench {

struct NightlyOptions {
  bool count_older_findings = false;
  // Given the finished night, and its summary for people.
  std::function<void(const Outcome&, const std::string&)> print = [](auto&, auto&) {};
};

// A whole night, here or on Slurm. However it ends, the finish hook is told.
ExitStatus RunNightly(const Config& config, const NightlyOptions& options);

// The same, for a night whose parts another scheduler has run.
ExitStatus MergeNightly(const Config& config, const NightlyOptions& options);

// Tells the finish hook of a night that has no report.
void ReportUnfinished(const Config& config, ExitStatus status, const std::string& cause);

}  // namespace nightbench
