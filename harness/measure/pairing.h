#pragma once

#include <cstdint>

#include "harness/measure/side.h"
#include "harness/records/pair.h"

namespace nightbench {

// How a pair goes beyond the usual rounds.
struct PairLength {
  int multiple = 1;
  int least_calls = 0;   // Of each side, whatever they take.
  int wanted_calls = 0;  // Likewise, but only within this many times the pair's seconds.
  double most_times = 0;
};

struct PairPlan {
  double seconds = 1;  // Of the usual rounds.
  uint64_t seed = 0;
  bool b_starts_first = false;
  std::optional<int> rounds = {};  // In place of the usual number.
  PairLength length = {};
};

// The one mechanism: two fresh workers on the same CPUs, warmed up alike, then timed in rounds.
// Only one of them can run at any moment. Without `a`, `b` runs alone.
Pair TimePair(Machine& machine, Side* a, Side& b, const PairPlan& plan);

// The same for compile time alone, with empty caches.
Pair CompilePair(Side& a, Side& b, bool b_starts_first);

}  // namespace nightbench
