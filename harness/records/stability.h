#pragma once

#include "harness/records/row.h"

namespace nightbench {

// Marks a passing row as unstable if its latency jumps between levels from night to night, and
// takes back the unpaired verdicts that are only such a jump, until one lasts. `series` ends with
// the prior night.
void MarkIfJumping(Row& row, Series series);

}  // namespace nightbench
