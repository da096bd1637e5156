#pragma once

#include <string>
#include <vector>

namespace nightbench {

// A command is stored as it is written, and any user of the host can see it. This says whether one
// evidently spells out a secret: a URL with a login, --password VALUE and the like, or the value
// of a token in this process's environment.
bool SpellsOutASecret(const std::vector<std::string>& words);

}  // namespace nightbench
