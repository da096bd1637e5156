#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace nightbench {

// Has the installed native worker check every kernel against its reference on this CPU, and returns
// its reply. Hold the host lock. Throws HarnessError if there is no verdict.
nlohmann::json RunSelftest();

// One line that counts the checks, and one for each that failed.
std::string DescribeSelftest(const nlohmann::json& reply);

}  // namespace nightbench
