#pragma once

#include "harness/records/row.h"

namespace nightbench {

// A row whose build keeps changing meets its anchor at least this often.
inline constexpr int kAnchorRotaNights = 7;

// What a night's change adds to an anchor's offset.
double OffsetOf(Metric metric, const Change& change);

// Makes the row its own anchor for the metric.
void Reanchor(Row& row, Metric metric);

// Brings the anchors that a passing row inherited up to date. One moves only when the row beats it,
// or can no longer be compared with it.
void AdvanceAnchors(Row& row);

}  // namespace nightbench
