#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/config/schedule.h"
#include "harness/config/setting.h"

namespace nightbench {

inline constexpr int kMaxParts = 1000;

struct SlurmSettings {
  int parts = 1;
  std::vector<std::string> options;  // For sbatch.
};

// The keys of a config that say when and where a night runs, and who is told.
struct UnattendedSettings {
  std::vector<Schedule> schedules;
  double overdue_after_s = 3600;
  std::vector<std::string> on_finish;  // A command that lacks only the report's path.
  std::optional<SlurmSettings> slurm;
};

UnattendedSettings ReadUnattendedSettings(const Setting& top);

}  // namespace nightbench
