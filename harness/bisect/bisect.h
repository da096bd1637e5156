#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "harness/bisect/candidates.h"
#include "harness/measure/context.h"
#include "harness/records/bisection.h"

namespace nightbench {

// What to search for. With only a metric: a failure at either end, or else a change either way.
struct Symptom {
  std::optional<Metric> metric = {};  // Absent for a failure.
  std::optional<Verdict> direction = {};
};

// Goes on from the pairs that the context's history has.
Bisection Bisect(const MeasureContext& context, const BisectCandidates& candidates,
                 const Task& task, const Symptom& symptom);

// The same, with the pairs kept under `results` until the search has ended, so that it resumes when
// asked the same again. The history of `context` is not used.
Bisection BisectResumably(const MeasureContext& context, const std::filesystem::path& results,
                          const BisectCandidates& candidates, const Task& task,
                          const Symptom& symptom);

// A finding's worst row, as a search.
struct BisectRequest {
  Job job;  // Without builds.
  Symptom symptom;
  std::string good;  // Revisions; either may be empty.
  std::string bad;
};

BisectRequest BisectRequestFor(const History& history, const Finding& finding);

// Stores the result with the finding, and with the night's copy of it.
void Record(History& history, const std::string& finding, const Bisection& bisection);

}  // namespace nightbench
