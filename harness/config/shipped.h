#pragma once

#include <string>

#include "harness/config/config.h"

namespace nightbench {

// A config as the user names it: a file, or a shipped one such as "quick". An installed config
// stores its nights in the current folder, since its own is not the user's to write.
Config ReadNamedConfig(const std::string& name);

}  // namespace nightbench
