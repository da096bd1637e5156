#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/base/interrupt.h"
#include "harness/process/environment.h"

namespace nightbench {

// This user's Slurm jobs of one name. Going by name lets a later process take them over.
class JobArray {
 public:
  explicit JobArray(std::string name) : name_(std::move(name)) {}

  // Runs `script` once for each task, with a node to itself, logging to `folder`. The options go to
  // sbatch. Throws HarnessError.
  void Submit(const std::vector<int>& tasks, const std::string& script,
              const Environment& variables, const std::filesystem::path& folder,
              const std::vector<std::string>& options) const;

  // Returns false if a task is still queued or running after `timeout`. Throws HarnessError if
  // Slurm stays out of reach.
  bool Wait(Seconds timeout) const;

  void Cancel() const;

 private:
  std::string name_;
  mutable std::optional<std::chrono::steady_clock::time_point> answered_;  // By squeue, last.
};

}  // namespace nightbench
