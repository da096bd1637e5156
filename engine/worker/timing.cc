#include "engine/worker/timing.h"

#include <chrono>
#include <cstdlib>
#include <ctime>
#include <stdexcept>
#include <string>

namespace nightbench::worker {
namespace {

double ThreadSeconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

double PlantedShare() {
  const char* text = std::getenv("NIGHTBENCH_EXTRA_WORK");
  if (text == nullptr) return 0;
  char* end = nullptr;
  const double share = std::strtod(text, &end);
  if (*end != '\0' || !(share >= 0 && share <= 100)) {
    throw std::invalid_argument(
        std::string("NIGHTBENCH_EXTRA_WORK must be a share such as 0.03, not ") + text);
  }
  return share;
}

}  // namespace

double Time(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void WithPlantedWork(const std::function<void()>& work) {
  static const double share = PlantedShare();
  if (share == 0) return work();
  // CPU time, unlike a pause, has to compete with whatever else runs on the core.
  const double start = ThreadSeconds();
  work();
  const double end = start + (ThreadSeconds() - start) * (1 + share);
  for (volatile double x = 1; ThreadSeconds() < end;) {
    for (int i = 0; i < 200; ++i) x = x * 0.5 + 1;
  }
}

}  // namespace nightbench::worker
