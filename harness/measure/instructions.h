#pragma once

#include <string>

#include "harness/records/job.h"

namespace nightbench {

struct InstructionCount {
  long instructions = 0;
  std::string counter;  // "hardware" or "callgrind": their counts are not comparable.
  std::string isa;      // Callgrind hides the instruction sets that it cannot run.
};

// Counts the user-space instructions of a native job's compile step, with the hardware's counters,
// or under callgrind if there are none or `simulate` is set. Throws HarnessError.
InstructionCount CountCompile(const Job& job, bool simulate);

}  // namespace nightbench
