#pragma once

#include <filesystem>
#include <string>

#include "harness/host/lock.h"
#include "harness/measure/bench.h"
#include "harness/measure/process_lab.h"
#include "harness/report/terminal/progress.h"

namespace nightbench {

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
