#pragma once

#include <sys/types.h>

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/base/files.h"
#include "harness/process/environment.h"
#include "harness/process/file_view.h"
#include "harness/process/path_watch.h"

namespace nightbench {

struct ProcessSpec {
  std::vector<std::string> arguments;
  Environment environment;
  std::filesystem::path folder;
  std::array<int, 3> streams;  // stdin, stdout and stderr.
  std::vector<int> cpus = {};  // Either of these two is left alone if it is empty.
  std::vector<int> nodes = {};
  bool may_leave_processes = false;  // Spare its descendants, if it ends by itself.
  FileView view = {};
  PathWatch* watch = nullptr;  // It must outlive the tree.
};

struct Pipe {
  Pipe();
  Descriptor reader, writer;
};

// A command and everything that it starts.
//
// A small keeper process stands between us and the command. Orphans fall to it, and it kills them
// all when the command ends or our end of a socket closes. The kernel closes that end however we
// die, so nothing is left behind even after SIGKILL.
class ProcessTree {
 public:
  explicit ProcessTree(const ProcessSpec& spec);
  ProcessTree(const ProcessTree&) = delete;
  ProcessTree& operator=(const ProcessTree&) = delete;
  ~ProcessTree() { Finish(); }

  // Why the command did not start, and why its memory is not bound; empty if all went well.
  const std::string& start_error() const { return start_error_; }
  const std::string& memory_error() const { return memory_error_; }

  // Becomes readable once the command has ended.
  int end_event() const { return socket_.get(); }

  // The living processes, the command's own first.
  const std::vector<pid_t>& Members();

  // Kills what still runs, and returns the command's wait status.
  int Finish();

 private:
  pid_t keeper_ = -1;
  Descriptor socket_;
  std::string start_error_, memory_error_;
  std::optional<int> status_;
  std::vector<pid_t> members_;
  std::string newest_process_;
};

// "exited with status 1" or "was killed by SIGSEGV".
std::string DescribeWaitStatus(int status);

}  // namespace nightbench
