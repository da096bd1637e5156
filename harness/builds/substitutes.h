#pragma once

#include <optional>
#include <string>

#include "harness/records/build.h"

namespace nightbench {

// The loader only warns of a library that it cannot preload, and says nothing when an RPATH
// outranks LD_LIBRARY_PATH: either way it goes on with another copy. This says so, if it happened.
std::optional<std::string> FindSubstitute(const Program& program, const FileHashes& mapped);

}  // namespace nightbench
