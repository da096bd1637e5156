#pragma once

#include <filesystem>
#include <string>

#include "harness/host/lock.h"
#include "harness/measure/context.h"
#include "harness/measure/local_machine.h"
#include "harness/report/terminal/progress.h"

namespace nightbench {

// A context for measuring now, under the host's lock. It stores nothing; old builds come from
// `results`.
struct Scratch {
  explicit Scratch(const std::string& activity, size_t rows = 1,
                   const std::filesystem::path& results = "results");

  Lock lock;
  LocalMachine machine;
  History history;
  Night night;
  Progress progress;
  MeasureContext context;
};

}  // namespace nightbench
