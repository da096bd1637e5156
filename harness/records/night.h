#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/records/finding.h"

namespace nightbench {

// Only complete and incomplete nights give later ones rows to compare with. An incomplete night has
// skipped or lost rows; an abandoned one was cut short, and could not be resumed.
enum class NightState { kRunning, kComplete, kIncomplete, kAbandoned };

// Stands for the fingerprint of the hosts that imported nights ran on.
inline const std::string kImportedHost = "imported";

struct HostRecord {
  std::string fingerprint;
  std::map<std::string, std::string> facts;
};

// One run of a suite.
struct Night {
  long number = 0;  // Counts up through the history.
  std::string id;   // "2027-01-02", then "2027-01-02.2".
  std::string suite;
  std::string plan;  // A hash of its tasks and programs: a night resumes only with the same.
  NightState state = NightState::kRunning;
  long started = 0;  // Unix times.
  long finished = 0;
  HostRecord host;
  std::map<std::string, double> probes;
  std::string config;             // The path of its file, if it had one.
  int keep_builds = 0;            // As that said; 0 if it is not known.
  std::vector<Finding> findings;  // As they stood when it ended.
};

}  // namespace nightbench
