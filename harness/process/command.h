#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/base/interrupt.h"
#include "harness/process/environment.h"
#include "harness/process/file_view.h"
#include "harness/process/path_watch.h"

namespace nightbench {

struct Command {
  std::vector<std::string> arguments;
  Environment environment = CurrentEnvironment();
  std::filesystem::path folder = {};  // The working directory; empty keeps ours.
  std::string input = {};
  Seconds timeout = Seconds::max();
  bool may_leave_processes = false;  // A mailer, for one, delivers in the background.
  std::vector<int> cpus = {};        // With none it is not pinned.
  std::vector<int> nodes = {};
  FileView view = {};
  PathWatch* watch = nullptr;
  // What to mask in its errors. By default, every variable that is not known to be harmless.
  std::optional<Environment> secrets = {};
};

struct CommandResult {
  bool ok = false;      // It exited with status 0.
  std::string outcome;  // "exited with status 1", "was killed by SIGSEGV", "timed out after 5 s"...
  std::string output;   // The last 16 MB of stdout.
  std::string errors;   // The last lines of stderr, with secrets masked.
};

// Runs a command to its end, with no shell and no terminal. Its failure, even to start, is a
// result. Throws Interrupted, having killed it.
CommandResult RunCommand(const Command& command);

}  // namespace nightbench
