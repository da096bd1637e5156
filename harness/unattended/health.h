#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/records/night.h"
#include "harness/unattended/timetable.h"

namespace nightbench {

struct SuiteHealth {
  std::string suite;
  std::optional<Night> last;
  std::optional<long> next;
  bool overdue = false;
};

// How the nights of a results folder stand.
struct Health {
  std::optional<std::string> night;      // Who is making a night in the folder.
  std::optional<std::string> measuring;  // Who holds this host.
  std::vector<SuiteHealth> suites;
  std::vector<Finding> findings;      // The open ones.
  std::vector<std::string> problems;  // Nights that are overdue or did not finish.
};

Health ReadHealth(const std::filesystem::path& results, const std::vector<Timetable>& timetables,
                  long now);

}  // namespace nightbench
