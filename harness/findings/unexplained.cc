#include "harness/findings/unexplained.h"

#include <algorithm>
#include <cmath>

#include "harness/statistics/summary.h"
#include "harness/statistics/unpaired.h"

namespace nightbench {
namespace {

// What more than half of the rows share, or else what the probes show.
double ShiftOfHost(std::span<const Row> rows, double probe_shift) {
  size_t witnesses = 0;
  std::vector<double> slower;
  for (const Row& row : rows) {
    if (!row.machine) continue;
    ++witnesses;
    if (row.machine->verdict == Verdict::kSlower)
      slower.push_back(std::log1p(*row.machine->change));
  }
  const bool is_shared = slower.size() > 1 && 2 * slower.size() > witnesses;
  return std::max({0.0, probe_shift, is_shared ? Median(slower) : 0});
}

// The first release stored no tail, and measured latency and memory by other rules.
bool PriorIsOfVersion1(const Row& row) {
  const auto tail = row.metrics.find(Metric::kTail);
  return row.calls && tail != row.metrics.end() && !tail->second.against.build.empty() &&
         !tail->second.against.value;
}

// How many times its stored figure a metric is, if the two compare and it is no loss already.
double GrowthOf(const Row& row, Metric metric) {
  const auto change = row.metrics.find(metric);
  if (!row[metric] || change == row.metrics.end() || change->second.verdict == Verdict::kSlower)
    return 0;
  const Reference& stored = change->second.against;
  const bool compares = stored.value > 0 && stored.host == row.host && change->second.change;
  return compares && !PriorIsOfVersion1(row) ? *row[metric] / *stored.value : 0;
}

void Mark(Row& row, Metric metric, double noise_width) {
  Change& change = row.metrics[metric];
  const double ratio = *row[metric] / change.against.value.value();
  change = {.old_value = change.against.value,
            .new_value = row[metric],
            .change = ratio - 1,
            .interval = {{ratio / noise_width - 1, ratio * noise_width - 1}},
            .verdict = Verdict::kSlower,
            .against = change.against,
            .unexplained = true};
  row.explanations[metric].differences = {
      "no file or variable explains it: the prior night's build has moved as far"};
}

}  // namespace

void MarkUnexplainedLosses(std::span<Row> rows, double probe_shift) {
  // Some rows feel a slow host more than others do.
  const double far = std::log1p(kMinUnexplainedChange) + 2 * ShiftOfHost(rows, probe_shift);
  for (Row& row : rows) {
    if (!row.machine || row.machine->verdict != Verdict::kSlower) continue;
    const Change& both_sides = *row.machine;
    const double shift = std::log1p(*both_sides.change);
    // A paired gain may have made up for the shift.
    if (shift < far || GrowthOf(row, Metric::kLatency) < std::exp(far)) continue;
    Mark(row, Metric::kLatency, (1 + both_sides.interval->back()) / std::exp(shift));
    row.machine.reset();
  }
  // The host's own spikes may have spared the stored tail, and come in many rows at once.
  constexpr double kFarTail = 10;
  const auto stalls = [](const Row& row) {
    const double of_latency = GrowthOf(row, Metric::kLatency);
    return of_latency > 0 && GrowthOf(row, Metric::kTail) > kFarTail * std::max(1.0, of_latency);
  };
  const size_t stalling = std::ranges::count_if(rows, stalls);
  const bool host_stalls = stalling > 1 && 2 * stalling > rows.size();
  for (Row& row : rows) {
    if (stalls(row) && !host_stalls) Mark(row, Metric::kTail, 2);
    // Memory does not follow the host's speed.
    const double growth = GrowthOf(row, Metric::kMemory);
    if (growth <= 1 + kMinUnexplainedChange) continue;
    const double same = BandsFor(Metric::kMemory, *row[Metric::kMemory] / growth).same;
    if (growth > 1 + 2 * same) Mark(row, Metric::kMemory, 1 + same);
  }
}

}  // namespace nightbench
