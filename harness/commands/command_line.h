#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/base/error.h"

namespace nightbench {

// What the words after the program's name ask for, ready to run. Throws UsageError.
std::function<ExitStatus()> ParseCommandLine(std::vector<std::string> words);

}  // namespace nightbench
