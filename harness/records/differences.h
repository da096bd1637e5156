#pragma once

#include <nlohmann/json_fwd.hpp>
#include <set>
#include <string>
#include <vector>

#include "harness/records/build.h"

namespace nightbench {

// One line for each way in which the builds differ. Many files of one package or folder share one.
std::vector<std::string> Differences(const Build& old_build, const Build& new_build);

// Version 1 showed the values of variables in such lines. This hides them, wherever a record has
// "differences".
void HidePrivateValues(nlohmann::json& record);

// What those lines say changed, without the counts of files, which depend on what a case uses.
std::set<std::string> Causes(const std::vector<std::string>& differences);

}  // namespace nightbench
