#include "harness/records/anchor.h"

#include <cmath>
#include <numeric>

namespace nightbench {

double OffsetOf(Metric metric, const Change& change) {
  // A baseline that was not worth pairing has moved by no more than noise, which would add up.
  if (!change.change || (metric == Metric::kBaseline && !change.paired)) return 0;
  const bool is_clear =
      change.paired && change.interval && change.interval->front() * change.interval->back() > 0;
  return InfoOf(metric).adds_to && !is_clear ? 0 : std::log1p(*change.change);
}

void Reanchor(Row& row, Metric metric) {
  // The first age spreads a suite's rows over the rota.
  const unsigned turn = std::accumulate(row.key.begin(), row.key.end(), 0U) % kAnchorRotaNights;
  row.anchors[metric] = {AsReference(row, metric), static_cast<int>(turn), 0};
  for (Metric other : JudgedMetrics()) {
    if (InfoOf(other).adds_to == metric && row[other] > 0) Reanchor(row, other);
  }
}

void AdvanceAnchors(Row& row) {
  for (Metric metric : JudgedMetrics()) {
    const Reference own = AsReference(row, metric);
    if (!(own.value > 0)) continue;
    if (!row.anchors.contains(metric)) {
      Reanchor(row, metric);
      continue;
    }
    Anchor& anchor = row.anchors[metric];
    if (anchor.reference.night == row.night) continue;  // It has moved with another's.
    const Change& tonight = row.metrics[metric];
    const bool changed = tonight.against.build != own.build;
    const Change* met = nullptr;
    if (changed && tonight.against.build == anchor.reference.build) met = &tonight;
    if (row.drift.contains(metric)) met = &row.drift[metric];

    if (met && (met->verdict == Verdict::kFaster || met->verdict == Verdict::kNotComparable)) {
      Reanchor(row, metric);
    } else if (row.drift.contains(metric)) {
      // A loss that is still unsettled is looked at again.
      const bool settled = met->verdict != Verdict::kInconclusive;
      anchor = {anchor.reference, 0, settled ? 0 : OffsetOf(metric, *met)};
    } else {
      ++anchor.age;
      if (changed) anchor.offset += OffsetOf(metric, tonight);
    }
  }
}

}  // namespace nightbench
