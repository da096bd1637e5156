#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <thread>

#include "harness/base/files.h"

namespace nightbench {

// A system call that names a path. It is seen before it takes effect.
struct PathCall {
  enum class Use {
    kLook,  // stat, access, readlink and the like
    kRead,
    kExecute,
    kReadWrite,  // It may leave the file as it is.
    kWrite,      // Also making a folder or a link, and renaming to the path.
  };

  pid_t thread = 0;
  std::string path;  // Absolute, but with its links unresolved.
  Use use = Use::kLook;
  bool follows_link = true;  // At the end of the path.
};

// Hears of every path that a command and its descendants use, through seccomp, which needs no
// privilege. Each such call waits for us, so a watched command is not one to time.
class PathWatch {
 public:
  // `on_call` runs on a thread of its own.
  explicit PathWatch(std::function<void(const PathCall&)> on_call) : on_call_(std::move(on_call)) {}
  ~PathWatch();

  // In the command's process, just before its exec. Gives no descriptor if the kernel refuses.
  static Descriptor Install();

  // In ours, with that descriptor. The command must have ended before this object does.
  void Listen(Descriptor listener);
  bool listening() const { return thread_.joinable(); }

 private:
  void Serve() const;

  std::function<void(const PathCall&)> on_call_;
  Descriptor listener_, stop_;
  std::thread thread_;
};

// Why commands cannot be watched here; empty if they can.
const std::string& WatchProblem();

}  // namespace nightbench
