#pragma once

#include <string>
#include <vector>

#include "harness/config/config.h"
#include "harness/config/setting.h"

// The parts of a config that name cases.
namespace nightbench {

// Adds the keys that a case may give, or the top of the file for every case.
std::vector<std::string> WithSharedKeys(std::vector<std::string> keys);

// With their lists multiplied out.
std::vector<Request> ReadCases(const Setting& top);

ExpectedFailure ReadExpectedFailure(const Setting& from);

}  // namespace nightbench
