#pragma once

#include <filesystem>
#include <initializer_list>
#include <vector>

#include "harness/commands/subcommand.h"
#include "harness/config/planner.h"
#include "harness/host/lock.h"
#include "harness/measure/bench.h"
#include "harness/measure/process_lab.h"
#include "harness/report/progress.h"

// What several commands have in common.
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
inline const Option kResultsOption = {"--results", "DIR", "The folder of the nights (results)"};

Config ConfigFrom(const Arguments& arguments);
Config BuiltConfigFrom(const Arguments& arguments);  // Fetched and built, if it names a repository.
Config NightConfigFrom(const Arguments& arguments);  // With --results and --deadline applied.
Request RequestFrom(const Arguments& arguments);     // With the most threads.
std::optional<int> ThreadsFrom(const Arguments& arguments);
std::filesystem::path ResultsFrom(const Arguments& arguments);
std::filesystem::path ResultsFrom(const Arguments& arguments, const Config& config);  // Or its own.

// A bench for measuring now, under the host's lock. It stores nothing; archived builds come from
// `results`.
struct Scratch {
  explicit Scratch(const std::string& activity, size_t rows = 1,
                   const std::filesystem::path& results = "results");

  Lock lock;
  ProcessLab lab;
  History history;
  Night night;
  Progress progress;
  Bench bench;
};

}  // namespace nightbench
