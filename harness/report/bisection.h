#pragma once

#include <string>
#include <vector>

#include "harness/records/bisection.h"

namespace nightbench {

// The start of a commit's hash; any other label stays whole.
std::string ShortRevision(const std::string& revision);

// What a search found, in lines of plain text.
std::vector<std::string> DescribeBisection(const Bisection& bisection);

}  // namespace nightbench
