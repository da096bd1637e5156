#include "harness/records/pair.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "harness/statistics/summary.h"

namespace nightbench {

namespace {

// A value for each round that counts.
std::vector<double> OverRounds(std::initializer_list<const Sample*> samples,
                               const std::function<double(size_t)>& value) {
  std::vector<double> all, undisturbed;
  for (size_t round = 0; round < (*samples.begin())->rounds.size(); ++round) {
    all.push_back(value(round));
    const auto clean = [&](const Sample* sample) { return Undisturbed(*sample, round); };
    if (std::ranges::all_of(samples, clean)) undisturbed.push_back(all.back());
  }
  return undisturbed.empty() ? all : undisturbed;
}

std::vector<double> RatiosOfRounds(const Pair& pair) {
  return OverRounds({&pair.a, &pair.b}, [&](size_t round) {
    return std::log(CallSeconds(pair.b, round) / CallSeconds(pair.a, round));
  });
}

}  // namespace

bool Undisturbed(const Sample& sample, size_t round) {
  constexpr double kWakingS = 3e-4;  // Waking a paused worker counts as waiting, too.
  constexpr double kMostWaited = 0.02;
  const std::vector<double>& calls = sample.rounds.at(round);
  return sample.waited_s.at(round) < kWakingS + kMostWaited * Mean(calls) * calls.size();
}

bool IsContended(const Pair& pair) {
  size_t rounds = 0, disturbed = 0;
  for (const Sample* sample : {&pair.a, &pair.b}) {
    for (size_t round = 0; round < sample->rounds.size(); ++round, ++rounds)
      disturbed += !Undisturbed(*sample, round);
  }
  return 2 * disturbed > rounds;
}

double CallSeconds(const Sample& sample, size_t round) {
  return Median(sample.rounds.at(round)) - sample.stolen_s.at(round);
}

double TypicalCallMs(const Sample& sample) {
  if (sample.rounds.empty()) return 0;
  return 1e3 *
         Median(OverRounds({&sample}, [&](size_t round) { return CallSeconds(sample, round); }));
}

double TypicalLogRatio(const Pair& pair) { return Median(RatiosOfRounds(pair)); }

double VarianceFromRounds(const Pair& pair) {
  const std::vector<double> ratios = RatiosOfRounds(pair);
  const double deviation = RobustDeviation(ratios);
  return std::numbers::pi / 2 * deviation * deviation / ratios.size();  // Of a median.
}

std::vector<double> TimedCalls(const Sample& sample) {
  constexpr double kLongestRefillS = 0.003;
  const double typical_s = TypicalCallMs(sample) / 1e3;
  std::vector<double> calls;
  for (size_t round = 0; round < sample.rounds.size(); ++round) {
    const double lost_s =
        sample.stolen_s.at(round) + (Undisturbed(sample, round) ? 0 : sample.waited_s.at(round));
    const auto excused = [&](double call_s) {
      return std::max(std::min(call_s, typical_s), call_s - lost_s);
    };
    for (const double call_s : sample.rounds[round]) calls.push_back(excused(call_s));
    // A timer that ran out while the worker was paused always fires in the lead-in.
    const double lead_in_s = round < sample.lead_in_s.size() ? excused(sample.lead_in_s[round]) : 0;
    if (lead_in_s > 2 * typical_s + kLongestRefillS) calls.push_back(lead_in_s);
  }
  return calls;
}

double SlowestTenthMs(const Sample& sample) {
  if (sample.rounds.size() < 2) return 0;
  std::vector<double> calls = TimedCalls(sample);
  std::ranges::sort(calls);
  return 1e3 * Mean(std::span(calls).last((calls.size() + 9) / 10));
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
