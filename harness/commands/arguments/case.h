#pragma once

#include <initializer_list>
#include <vector>

#include "harness/commands/subcommand.h"
#include "harness/config/planner.h"

// The arguments that say which case to measure, and how.
namespace nightbench {

inline constexpr int kMaxSpeedupPairs = 1000;
inline constexpr int kMaxRounds = 100'000;

// The options that describe one case, but for its threads, and then `more`.
std::vector<Option> CaseOptions(std::initializer_list<Option> more);
inline const Option kModelOption = {
    "MODEL", "", "A built-in model, a .onnx file, or a model of a config's backend"};
inline const Option kThreadsOption = {"--threads", "N", "A count, or max (the default)"};
inline const Option kAgainstOption = {"--against", "BACKEND",
                                      "Replaces the baseline; none for none"};
inline const Option kDryRunOption = {"--dry-run", "", "Print the plan, and measure nothing"};
inline const Option kNoCheckOption = {"--no-check", "", "Skip the accuracy check"};

Request RequestFrom(const Arguments& arguments);  // With the most threads.
std::optional<int> ThreadsFrom(const Arguments& arguments);

}  // namespace nightbench
