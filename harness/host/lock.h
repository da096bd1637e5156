#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "harness/base/files.h"
#include "harness/base/interrupt.h"

namespace nightbench {

// An exclusive flock(2) on a file that says who holds it. The kernel frees it however we end.
class Lock {
 public:
  // Waits for the holder, logging who that is, and throws HarnessError after NIGHTBENCH_LOCK_WAIT
  // seconds (12 hours by default). `activity` reads like "sweep of rexnet_100".
  Lock(const std::filesystem::path& path, const std::string& activity);
  ~Lock();

  // Who holds the lock now, and for what.
  static std::optional<std::string> Holder(const std::filesystem::path& path);

 private:
  Descriptor file_;
};

// Whatever measures holds this one, so that nothing is timed beside anything else. It is shared by
// all users of the host, unless NIGHTBENCH_LOCK names another.
std::filesystem::path HostLockPath();

}  // namespace nightbench
