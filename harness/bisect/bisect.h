#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "harness/bisect/lineage.h"
#include "harness/measure/bench.h"
#include "harness/records/bisection.h"

namespace nightbench {

// What to search for. With only a metric: a failure at either end, or else a change either way.
struct Symptom {
  std::optional<Metric> metric = {};  // Absent for a failure.
  std::optional<Verdict> direction = {};
};

// Goes on from the pairs that the bench's history has.
Bisection Bisect(const Bench& bench, const Lineage& lineage, const Task& task,
                 const Symptom& symptom);

// The same, with the pairs kept under `results` until the search has ended, so that it resumes when
// asked the same again. The history of `bench` is not used.
Bisection BisectResumably(const Bench& bench, const std::filesystem::path& results,
                          const Lineage& lineage, const Task& task, const Symptom& symptom);

// A finding's worst row, as a search.
struct Inquiry {
  Job job;  // Without builds.
  Symptom symptom;
  std::string good;  // Revisions; either may be empty.
  std::string bad;
};

Inquiry InquireInto(const History& history, const Finding& finding);

// Stores the result with the finding, and with the night's copy of it.
void Record(History& history, const std::string& finding, const Bisection& bisection);

}  // namespace nightbench
