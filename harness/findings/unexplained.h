#pragma once

#include <span>

#include "harness/records/row.h"

namespace nightbench {

// Some change escapes every snapshot: a service that the worker calls, or firmware. A row that has
// lost far more than the host has, on both sides of its pair, becomes an unpaired loss with no
// known cause. `probe_shift` is ln(tonight/before) of the fixed probes.
void MarkUnexplainedLosses(std::span<Row> rows, double probe_shift);

}  // namespace nightbench
