#pragma once

#include "engine/verify/trials.h"

namespace nightbench::engine {

struct TrialResult {
  std::string name;
  // A Highway instruction set for our kernels, or the backend that runs oneDNN's.
  std::string target;
  double error;  // The worst over the seeds.
  double limit;
  uint64_t worst_seed;

  bool passed() const { return error < limit; }
};

// Holds one trial to the fp64 reference, in FP32 and AMP, on every target that this CPU has.
std::vector<TrialResult> RunTrial(const Trial& trial, uint64_t seeds);

// Every trial, on a few seeds.
std::vector<TrialResult> RunSelfTest();

}  // namespace nightbench::engine
