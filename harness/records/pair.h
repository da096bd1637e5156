#pragma once

#include <optional>
#include <vector>

#include "harness/records/metric.h"

namespace nightbench {

// What one fresh worker gave.
struct Sample {
  std::vector<std::vector<double>> rounds;  // The seconds of every call that counts, by round.
  std::vector<double> waited_s;     // By round: how long other processes or guests had its CPUs.
  std::vector<double> stolen_s;     // By round: what the hypervisor took out of its one call.
  std::optional<double> compile_s;  // Only if the compile was cold.
  double peak_rss_mb = 0;
  long involuntary_switches = 0;
  // By round: the slowest of the calls that only refilled the caches, if any did.
  std::vector<double> lead_in_s{};
  std::optional<double> first_result_s{};  // Like compile_s.
};

// Two fresh workers timed against each other. A worker that ran alone is `b`.
struct Pair {
  Sample a;
  Sample b;
  double steal_s = 0;
  long throttled_periods = 0;
  bool disturbed = false;  // By those outside signals; its timings have no say in this.
  bool in_turn = false;    // The two did not fit in memory, so their calls did not alternate.
  bool b_started_first = false;
  double start_s = 0;  // For starting and warming up both.
  double rounds_s = 0;
  double length = 1;  // Its rounds, as a multiple of the usual number.
};

// Whether the kernel says that the worker had its CPUs to itself in this round. Figures come from
// such rounds, if there are any.
bool Undisturbed(const Sample& sample, size_t round);

// Whether other processes or guests kept a worker from its CPUs in most rounds.
bool IsContended(const Pair& pair);
// The time for a call in this round, without what is known to be stolen.
double CallSeconds(const Sample& sample, size_t round);

// The seconds of each timed call. A slow one is excused only as far as others had its CPUs.
std::vector<double> TimedCalls(const Sample& sample);

// The mean of the slowest tenth of those; 0 for a command, which gives one figure.
double SlowestTenthMs(const Sample& sample);

// The variance that the scatter of its rounds gives TypicalLogRatio.
double VarianceFromRounds(const Pair& pair);

// Both are medians over the rounds, which a burst of noise cannot move. The ratio is ln(b/a).
double TypicalCallMs(const Sample& sample);
double TypicalLogRatio(const Pair& pair);

// In the metric's unit.
std::optional<double> Figure(const Sample& sample, Metric metric);

// ln(b/a), turned so that more is worse.
std::optional<double> LogRatio(const Pair& pair, Metric metric);

}  // namespace nightbench
