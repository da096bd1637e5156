#pragma once

#include <map>
#include <string>

#include "harness/placement/placement.h"

namespace nightbench {

// Times fixed work that no build can change, so that a shift in it is the machine's. Takes about
// a quarter of a second. Each figure is a median in nanoseconds, so higher is slower:
//   fma_ns      a step of 12 independent vector multiply-adds
//   stream_ns   a cache line read in sequence from 64 MB
//   chase_ns    a dependent load from 64 MB
//   barrier_ns  a spinning barrier over the placement's CPUs; absent if it has only one
std::map<std::string, double> RunProbes(const Placement& placement);

}  // namespace nightbench
