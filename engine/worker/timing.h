#pragma once

#include <functional>

namespace nightbench::worker {

// Seconds that `work` takes on the wall clock.
double Time(const std::function<void()>& work);

// Runs `work`, then keeps the thread busy for the share of its CPU time that NIGHTBENCH_EXTRA_WORK
// gives. That plants a slowdown of known size, to find out what a host can detect.
void WithPlantedWork(const std::function<void()>& work);

}  // namespace nightbench::worker
