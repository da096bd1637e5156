#pragma once

#include <span>
#include <string>

#include "harness/records/job.h"
#include "harness/records/outcome.h"

// Reports for a terminal or a mail. Each ends with a newline, unless it is empty.
namespace nightbench {

// One case in full, beside its baseline.
std::string FormatCase(const Row& row);

// A row's metrics against an older build's.
std::string FormatChanges(const Row& row);

// A table of rows, their notes, the findings and the geomean. `results` goes into repro lines.
std::string FormatOutcome(const Outcome& outcome, const std::string& results = "");

std::string FormatFindings(std::span<const Finding> findings, const std::string& results = "");

// Why rows did not pass, and what else they say.
std::string FormatNotes(std::span<const Row> rows);

std::string FormatPlan(std::span<const Job> jobs);

}  // namespace nightbench
