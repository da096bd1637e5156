#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/base/interrupt.h"
#include "harness/config/planner.h"
#include "harness/source/commit_builder.h"

namespace nightbench {

// The builds that a search goes through, oldest first. Each runs the same task.
struct BisectCandidates {
  std::vector<Commit> commits;  // Ready-made builds have a label in place of a hash.
  std::function<bool(size_t)> is_built;
  std::function<Job(size_t, Seconds time_left)> make;  // Throws BuildFailure.
};

// The builder and the planner must outlive these.
BisectCandidates CandidatesOfCommits(CommitBuilder& builder, const Planner& planner, const Job& job,
                                     const std::string& good, const std::string& bad);

struct ReadyBuild {
  std::string label;
  Job job;
};

BisectCandidates CandidatesOfBuilds(const std::vector<ReadyBuild>& builds);

}  // namespace nightbench
