#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/config/git_source.h"
#include "harness/records/build.h"

namespace nightbench {

// What is under test, as the user names it. Paths are absolute; an empty field takes its default.
struct BuildSpec {
  std::string revision;
  std::string folder;  // Holds the native worker, and is where other workers start.
  std::string worker;  // The native worker itself.
  std::string python;
  Environment environment;
  std::vector<std::string> public_names;  // Of variables whose values may be shown; or patterns.
  std::optional<GitSource> git;  // Then the rest cannot run until a CommitBuilder has made it.
};

enum class Runtime { kNative, kPython, kCustom };

// A way to run a model.
struct Backend {
  Runtime runtime = Runtime::kCustom;
  std::string baseline;  // Empty for none.
  Program program;       // The part that does not come from the build.
};

std::map<std::string, Backend> BuiltInBackends();

// How to start the backend under this build, with the tuning variables of this process. Throws
// UsageError if the build has no native worker.
Program ResolveProgram(const Backend& backend, const BuildSpec& build);

}  // namespace nightbench
