#pragma once

#include <cstdint>

#include "harness/measure/side.h"
#include "harness/records/pair.h"

namespace nightbench {

// The one mechanism: two fresh workers on the same CPUs, warmed up alike, then timed in rounds for
// about `seconds`, unless `rounds` says how many. Only one of them can run at any moment. Without
// `a`, `b` runs alone.
Pair TimePair(Machine& machine, Side* a, Side& b, double seconds, uint64_t seed,
              std::optional<int> rounds = std::nullopt);

// The same for compile time alone, with empty caches.
Pair CompilePair(Side& a, Side& b, uint64_t seed);

}  // namespace nightbench
