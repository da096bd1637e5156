#include "harness/process/try_in_child.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "harness/base/error.h"

namespace nightbench {

std::string TryInChild(const std::function<bool()>& step) {
  // The exit status would be lost if whoever started us ignores SIGCHLD.
  void* shared =
      mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) ThrowErrno("share memory with a child");
  volatile int& outcome = *static_cast<int*>(shared);
  outcome = EPERM;  // A sandbox may kill the child.
  const pid_t child = fork();
  if (child < 0) ThrowErrno("start a process");
  if (child == 0) {
    outcome = step() ? 0 : errno;
    syscall(SYS_exit_group, 0);  // In _exit a sanitizer opens files.
  }
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  const int error = outcome;
  munmap(shared, sizeof(int));
  return error == 0 ? "" : std::strerror(error);
}

}  // namespace nightbench
