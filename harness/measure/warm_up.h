#pragma once

#include "harness/measure/machine.h"

namespace nightbench {

struct WarmUp {
  int calls = 1;      // Before its times settle.
  double call_s = 0;  // Once they have.
};

// Runs a fresh worker well past the call from which its times stay level. A level can be false, as
// before a JIT compiler sets in, so it runs at least as long as a timed worker will, and for 16
// calls. That also shows the files that it loads late.
WarmUp LearnWarmUp(Machine& machine, Runner& runner, const Launch& launch);

// The number of calls that take about this long: at least one, and few enough for one reply.
int CallsIn(double seconds, double call_s);

}  // namespace nightbench
