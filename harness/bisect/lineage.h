#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/base/interrupt.h"
#include "harness/config/planner.h"
#include "harness/source/workshop.h"

namespace nightbench {

// The builds that a search goes through, oldest first. Each runs the same task.
struct Lineage {
  std::vector<Commit> commits;  // Ready-made builds have a label in place of a hash.
  std::function<bool(size_t)> is_built;
  std::function<Job(size_t, Seconds time_left)> make;  // Throws BuildFailure.
};

// The workshop and the planner must outlive these.
Lineage LineageOfCommits(Workshop& workshop, const Planner& planner, const Job& job,
                         const std::string& good, const std::string& bad);

struct ReadyBuild {
  std::string label;
  Job job;
};

Lineage LineageOfBuilds(const std::vector<ReadyBuild>& builds);

}  // namespace nightbench
