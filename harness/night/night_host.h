#pragma once

#include "harness/host/lock.h"
#include "harness/measure/local_machine.h"
#include "harness/night/night.h"

namespace nightbench {

// This host, taken for a night or a part of one: locked, and with its kernels proven.
class NightHost {
 public:
  // The deadline counts from when the lock is won.
  NightHost(const Config& config, const std::string& activity);

  LocalMachine& machine() { return machine_; }

  // With a progress bar on a terminal. Without `keys`, all of the suite.
  void Measure(History& history, const Night& night, const Suite& suite,
               std::optional<std::set<std::string>> keys = {});

 private:
  Lock lock_;
  LocalMachine machine_;
  double deadline_;
};

}  // namespace nightbench
