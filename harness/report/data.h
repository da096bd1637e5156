#pragma once

#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "harness/records/job.h"
#include "harness/records/outcome.h"

// Reports for programs.
namespace nightbench {

// {"rows": [...], "findings": [...], "geomean": {...}}, and "night" if it is one.
nlohmann::json AsJson(const Outcome& outcome);

// The row that a job would fill, with its planned CPUs.
nlohmann::json AsJson(const Job& job);
nlohmann::json AsJson(const std::vector<Job>& jobs);  // In the form of an outcome.

}  // namespace nightbench
