#pragma once

#include <string>
#include <vector>

#include "harness/measure/bench.h"
#include "harness/measure/contender.h"

namespace nightbench {

// Fills in what `runner` says of its case. Checks and profiles it, as far as the bench asks, unless
// the history has done so for this build, case and host. Throws CaseFailure for a wrong answer.
void Examine(const Bench& bench, const Contender& contender, Runner& runner, Row& row);

struct Profiles {
  std::vector<Operator> old_operators;
  std::vector<Operator> new_operators;
};

// Each operator's best time over a few passes, which alternate between the builds.
Profiles ProfileBoth(Contender& old_side, Contender& new_side);

// The profiles that the two builds' inspections stored.
Profiles StoredProfiles(const Bench& bench, const std::string& old_build,
                        const Contender& new_side);

// The operators that account for a slowdown by the fraction `loss`, and those whose implementation
// changed: new reference kernels first, then by time lost.
std::vector<OperatorChange> CompareOperators(const Profiles& profiles, double loss);

// Whether a row's stored figures and tonight's fall in steps or along a slope; empty if neither.
std::string DescribeHistory(const Series& series, Metric metric, double tonight);

}  // namespace nightbench
