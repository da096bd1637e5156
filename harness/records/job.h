#pragma once

#include <optional>
#include <utility>

#include "harness/records/build.h"
#include "harness/records/case.h"

namespace nightbench {

// A task with its CPUs and builds chosen.
struct Job {
  Task task;
  Placement placement;
  Build build;
  std::optional<Build> baseline;
  std::optional<double> gflop;  // Of one call, where that is known before it runs.
};

// The job of timing only the baseline of one that has it.
inline Job BaselineOf(Job job) {
  job.task.subject.backend = std::exchange(job.task.baseline, "");
  job.build = *std::exchange(job.baseline, std::nullopt);
  return job;
}

}  // namespace nightbench
