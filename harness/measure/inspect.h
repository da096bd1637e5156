#pragma once

#include <string>
#include <vector>

#include "harness/measure/context.h"
#include "harness/measure/side.h"

namespace nightbench {

// Fills in what `runner` says of its case. Checks and profiles it, as far as the context asks,
// unless the history has done so for this build, case and host, and the worker is one of ours.
// Throws CaseFailure for a wrong answer.
void Examine(const MeasureContext& context, const Side& side, Runner& runner, Row& row);

struct Profiles {
  std::vector<Operator> old_operators;
  std::vector<Operator> new_operators;
};

// Each operator's best time over a few passes, which alternate between the builds.
Profiles ProfileBoth(Side& old_side, Side& new_side);

// The profiles that the two builds' inspections stored.
Profiles StoredProfiles(const MeasureContext& context, const std::string& old_build,
                        const Side& new_side);

// The operators that account for a slowdown by the fraction `loss`, and those whose implementation
// changed: new reference kernels first, then by time lost.
std::vector<OperatorChange> CompareOperators(const Profiles& profiles, double loss);

// Whether a row's stored figures and tonight's fall in steps or along a slope; empty if neither.
std::string DescribeHistory(const Series& series, Metric metric, double tonight);

}  // namespace nightbench
