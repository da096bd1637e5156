#include "harness/commands/scratch.h"

#include <random>

namespace nightbench {

Scratch::Scratch(const std::string& activity, size_t rows, const std::filesystem::path& results)
    : lock(HostLockPath(), activity),
      machine(results),
      progress(rows),
      context{.machine = machine, .history = history, .night = night, .on_step = progress.Steps()} {
  night.host = machine.DescribeHost();
  night.number = std::random_device()();  // It seeds the order of the rounds.
}

}  // namespace nightbench
