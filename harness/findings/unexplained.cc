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
    const Change &both_sides = *row.machine, &latency = row.metrics[Metric::kLatency];
    const double shift = std::log1p(*both_sides.change);
    // A paired loss is reported anyway, and a paired gain may have made up for the shift.
    if (shift < far || latency.verdict == Verdict::kSlower ||
        std::log(*row[Metric::kLatency] / *both_sides.old_value) < far) {
      continue;
    }
    Mark(row, Metric::kLatency, (1 + both_sides.interval->back()) / std::exp(shift));
    row.machine.reset();
  }
  // Memory does not follow the host's speed.
  for (Row& row : rows) {
    if (!row[Metric::kMemory] || !row.metrics.contains(Metric::kMemory)) continue;
    const Change& memory = row.metrics[Metric::kMemory];
    const Reference& stored = memory.against;
    if (memory.verdict != Verdict::kUnchanged || !(stored.value > 0) || stored.host != row.host)
      continue;
    const double same = BandsFor(Metric::kMemory, *stored.value).same;
    if (*row[Metric::kMemory] / *stored.value - 1 > std::max(kMinUnexplainedChange, 2 * same))
      Mark(row, Metric::kMemory, 1 + same);
  }
}

}  // namespace nightbench
