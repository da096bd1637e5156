#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "harness/host/host.h"

namespace nightbench {

// One way in which a host can make timings noisy or misleading.
struct Checkup {
  enum class State { kGood, kWarning, kNote };

  std::string name;
  State state = State::kGood;
  std::string found;
  std::string fix;  // Empty when all is well.
};

// `busy_cpus` is the work of other processes, in CPUs. Changes nothing.
std::vector<Checkup> CheckHost(const Host& host, double busy_cpus);

// Watches the allowed CPUs for a fifth of a second.
double MeasureBusyCpus();

// "ok", "warning" or "note".
const char* Name(Checkup::State state);

void to_json(nlohmann::json& json, const Checkup& checkup);

}  // namespace nightbench
