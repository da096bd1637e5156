#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// The verdicts and the wording of PyTorch's pr_time_benchmarks/check_results.py.
namespace nightbench {

struct CountVerdict {
  std::string benchmark;
  std::string metric;
  std::string verdict;  // PASS, REGRESSION, WIN, MISSING REGRESSION TEST or MISSING RESULT.
  std::optional<long> expected;
  std::optional<long> actual;
};

struct CountCheck {
  bool passed = true;
  std::vector<CountVerdict> verdicts;
  std::string text;
  std::optional<std::string> expectations;  // Regenerated, unless a result is missing.
};

// `out` is only named in the text. Throws UsageError for a malformed file.
CountCheck CheckCounts(const std::filesystem::path& expected, const std::filesystem::path& results,
                       const std::filesystem::path& out);

}  // namespace nightbench
