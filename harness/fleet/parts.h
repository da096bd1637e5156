#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "harness/night/night.h"

namespace nightbench {

// The part that each duration goes to, so that the parts take about equally long.
std::vector<int> Balance(std::span<const double> seconds, int parts);

// The next night of a suite, measured in parts by hosts that share the results folder.
//
//   parts/NAME/plan.json     the cases and their parts, fixed by the first part to start
//   parts/NAME/ID.ATTEMPT/   a copy of the history, which one process alone ever writes
//
// The hosts that measure also plan, since "max" threads mean nothing on the one that merges.
class Parts {
 public:
  explicit Parts(const Config& config);

  const std::filesystem::path& folder() const { return folder_; }

  // Measures one part on this host, going on from its last attempt, and returns its rows.
  std::vector<Row> Measure(int id, int total) const;

  std::vector<int> Unfinished(int total) const;

  // Makes every part prove again that its rows fit the config and the build. None may be running.
  void Reopen() const;

  // Stores the parts as one night, and removes them. A case without a row is `unmeasured`.
  Outcome Merge(History& history, const Unmeasured& unmeasured) const;

 private:
  std::filesystem::path Attempt(int id, int number) const;
  int CountAttempts(int id) const;
  std::filesystem::path BeginAttempt(int id) const;

  const Config& config_;

  std::filesystem::path folder_;
};

inline const Unmeasured kLostPart = {Status::kFailToRun, "its part of the night was lost"};

}  // namespace nightbench
