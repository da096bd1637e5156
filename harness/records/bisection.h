#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/records/metric.h"

namespace nightbench {

// The first build with a change, confirmed against the last one without it.
struct Culprit {
  std::string revision;
  std::string title;  // A commit's subject.
  std::string parent;
  std::vector<std::string> untestable;  // Between the two: any of them may be the real cause.
  std::optional<Change> effect;         // Against the parent, if a figure moved.
  std::string failure;                  // Or else the failure that it brought or ended.
};

// An unfinished search ran out of time, and can go on.
enum class Conclusion { kFound, kNotReproduced, kInconclusive, kUnfinished };

struct Bisection {
  std::string key;
  std::string good;  // The older end, whichever way the figure moved.
  std::string bad;
  std::optional<Metric> metric;  // Absent for a failure.
  std::optional<Change> whole;   // Between the ends.
  Conclusion conclusion = Conclusion::kInconclusive;
  std::string note;
  std::vector<Culprit> culprits;     // Oldest first.
  std::vector<std::string> skipped;  // Each with its reason.
  int builds = 0;                    // That the search used, the ends and failed ones included.
  int pairs = 0;
};

}  // namespace nightbench
