#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/builds/snapshots.h"
#include "harness/config/backends.h"
#include "harness/config/unattended.h"
#include "harness/records/row.h"

namespace nightbench {

// Matches the rows that agree with every field that it gives.
struct ExpectedFailure {
  std::string model;
  std::optional<std::string> backend, precision, shape;
  std::optional<int> threads, batch, seq;
  std::optional<Status> status;
  std::string reason;

  bool Matches(const Row& row) const;
};

// A task as the user wrote it: threads, sizes and the baseline may still be left to defaults.
struct Request {
  Task task;
  std::optional<std::string> against;
  bool from_config = false;           // There, one thread defaults to batch 1.
  std::vector<std::string> except{};  // Models, suites and patterns to leave out.
};

struct Retention {
  int builds = 14;   // Nights whose archived builds are kept, besides those still needed.
  int samples = 90;  // Nights whose raw samples and logs are kept.
  SnapshotSettings snapshots;
};

struct Config {
  std::string suite = "nightly";
  std::filesystem::path results;
  std::optional<double> deadline_s;
  std::optional<double> bisect_s;  // What a night may spend on bisecting, once it is measured.
  Retention keep;
  BuildSpec build;
  std::map<std::string, Backend> backends = BuiltInBackends();
  std::vector<Request> cases;
  std::vector<ExpectedFailure> expected_failures;
  UnattendedSettings unattended;

  std::string source;            // The config on one line, to hand to another host.
  std::filesystem::path folder;  // Where its relative paths start.
  std::filesystem::path file;    // Empty if it came from a pipe.
};

inline constexpr size_t kMaxConfigBytes = size_t{1} << 20;
inline constexpr size_t kMaxCases = 10'000;
inline constexpr int kMaxSize = 1 << 24;  // Of a batch or a sequence.
inline constexpr int kMaxCalls = 1'000'000;

inline bool IsResolution(double percent) { return percent >= 0.1 && percent <= 50; }
inline constexpr std::string_view kResolutionRange =
    "expected a percentage from 0.1 to 50, such as 1 for 1%";

// Both throw UsageError. Relative paths in `text` start from `folder`.
Config ReadConfig(const std::filesystem::path& path);  // "-" is stdin.
Config ParseConfig(std::string_view text, const std::filesystem::path& folder);

// A build alone, or the build of a whole config.
BuildSpec ParseBuild(std::string_view text, const std::filesystem::path& folder);

}  // namespace nightbench
