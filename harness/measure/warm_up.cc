#include "harness/measure/warm_up.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/statistics/summary.h"

namespace nightbench {
namespace {

// The level is that of the last third. One lucky call does not end a warm-up.
WarmUp WarmUpIn(const std::vector<double>& times) {
  constexpr double kSettled = 1.03;
  const double level = Median({times.begin() + 2 * times.size() / 3, times.end()});
  const auto is_settled = [&](size_t call) {
    return call >= times.size() || times[call] <= kSettled * level;
  };
  size_t call = 1;
  while (!is_settled(call) || !(is_settled(call + 1) || is_settled(call + 2))) ++call;
  return {static_cast<int>(call), level};
}

}  // namespace

int CallsIn(double seconds, double call_s) {
  constexpr double kMostCalls = 500;
  return static_cast<int>(std::clamp(std::ceil(seconds / call_s), 1.0, kMostCalls));
}

WarmUp LearnWarmUp(Machine& machine, Runner& runner, const Launch& launch) {
  constexpr size_t kLeastCalls = 16;
  constexpr size_t kEnoughCalls = 2000;
  constexpr size_t kMostCalls = 100'000;
  constexpr double kMostPairTimes = 10;
  constexpr double kBlockS = 0.1;
  std::vector<double> times = runner.Run(1);
  if (launch.program.one_shot) return {1, times.front()};
  const double until = machine.Now() + kMostPairTimes * launch.pair_s;
  for (;;) {
    const int calls = std::min<int>(CallsIn(kBlockS, times.back()), times.size());
    std::ranges::copy(runner.Run(calls), std::back_inserter(times));
    const WarmUp warm_up = WarmUpIn(times);
    const double settled_s = std::reduce(times.begin() + warm_up.calls, times.end());
    // Our own worker loads nothing late, and has no second stage.
    const bool is_long_enough = launch.program.native || times.size() >= kEnoughCalls ||
                                (times.size() >= kLeastCalls && settled_s >= 0.6 * launch.pair_s);
    const bool is_past_warm_up = std::ssize(times) >= 3L * warm_up.calls;
    if ((is_long_enough && is_past_warm_up) || machine.Now() >= until || times.size() >= kMostCalls)
      return warm_up;
  }
}

}  // namespace nightbench
