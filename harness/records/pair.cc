#include "harness/records/pair.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "harness/statistics/summary.h"

namespace nightbench {

namespace {

// The median of a value for each round.
double OverRounds(std::initializer_list<const Sample*> samples,
                  const std::function<double(size_t)>& value) {
  std::vector<double> all, undisturbed;
  for (size_t round = 0; round < (*samples.begin())->rounds.size(); ++round) {
    all.push_back(value(round));
    const auto clean = [&](const Sample* sample) { return Undisturbed(*sample, round); };
    if (std::ranges::all_of(samples, clean)) undisturbed.push_back(all.back());
  }
  return Median(undisturbed.empty() ? all : undisturbed);
}

}  // namespace

bool Undisturbed(const Sample& sample, size_t round) {
  constexpr double kWakingS = 3e-4;  // Waking a paused worker counts as waiting, too.
  constexpr double kMostWaited = 0.02;
  const std::vector<double>& calls = sample.rounds.at(round);
  return sample.waited_s.at(round) < kWakingS + kMostWaited * Mean(calls) * calls.size();
}

double CallSeconds(const Sample& sample, size_t round) {
  return Median(sample.rounds.at(round)) - sample.stolen_s.at(round);
}

double TypicalCallMs(const Sample& sample) {
  if (sample.rounds.empty()) return 0;
  return 1e3 * OverRounds({&sample}, [&](size_t round) { return CallSeconds(sample, round); });
}

double TypicalLogRatio(const Pair& pair) {
  return OverRounds({&pair.a, &pair.b}, [&](size_t round) {
    return std::log(CallSeconds(pair.b, round) / CallSeconds(pair.a, round));
  });
}

std::optional<double> Figure(const Sample& sample, Metric metric) {
  const double figure = InfoOf(metric).of_sample(sample);
  return figure > 0 ? std::optional(figure) : std::nullopt;
}

std::optional<double> LogRatio(const Pair& pair, Metric metric) {
  const auto a = Figure(pair.a, metric);
  const auto b = Figure(pair.b, metric);
  if (!a || !b) return std::nullopt;
  const auto of_pair = InfoOf(metric).of_pair;
  return Cost(metric, of_pair ? of_pair(pair) : std::log(*b / *a));
}

}  // namespace nightbench
