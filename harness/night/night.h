#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "harness/config/planner.h"
#include "harness/measure/context.h"
#include "harness/records/outcome.h"

// A night in three steps. Each leaves the history whole, so a night can be killed at any moment,
// and the middle one can run in parts on other hosts (History::CopyTo and History::Merge).
namespace nightbench {

// Takes up the suite's unfinished night if its plan, host and builds are still the same, and else
// starts a new one.
Night OpenNight(Machine& machine, History& history, const Suite& suite);

// Carries the history of each case that the last night ran under another key over to its new one.
void FollowRenames(History& history, const Suite& suite);

// Starts a night that was opened in a copy of the history, so that its parts can be merged.
Night AdoptNight(History& history, Night night);

struct NightOptions {
  std::optional<std::set<std::string>> keys = {};  // Only these cases, for a part of the night.
  double deadline = kNever;                        // By the machine's clock.
  std::function<void(size_t)> on_start = [](size_t /*cases_left*/) {};
  std::function<void(const std::string&)> on_step = [](const std::string&) {};
  std::function<void(const Row&)> on_row = [](const Row&) {};
};

// Measures and stores the cases that have no row yet, those measured longest ago first.
void MeasureNight(Machine& machine, History& history, const Night& night, const Suite& suite,
                  const NightOptions& options = {});

// What a case gets that has no row when its night ends.
struct Unmeasured {
  Status status = Status::kSkipped;
  std::string reason = "it was never measured";
};

// Draws the findings and ends the night. If `publish` throws, the night stays unfinished.
Outcome ConcludeNight(
    History& history, Night night, const Suite& suite,
    const std::function<void(const Outcome&)>& publish = [](const Outcome&) {},
    const Unmeasured& unmeasured = {});

// What the job took last time, or else a guess from its size.
double EstimateSeconds(const History& history, const std::string& suite, const Job& job);

}  // namespace nightbench
