#include "harness/process/process_tree.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "harness/base/error.h"
#include "harness/base/text.h"
#include "harness/placement/binding.h"
#include "harness/process/procfs.h"

namespace nightbench {
namespace {

// The keeper's descriptors after the command's three streams.
constexpr int kSocket = 3, kReports = 4, kDescriptors = 5;

enum class Step { kFork, kView, kWatch, kFolder, kCpus, kMemory, kExec };

struct Report {
  Step step;
  int error;
};

void ReportFailure(Step step) {
  const Report report = {step, errno};
  if (write(kReports, &report, sizeof report) < 0 || step != Step::kMemory) _exit(127);
}

// A report, with room for a descriptor to travel beside it.
struct Message {
  Report report = {};
  iovec body = {&report, sizeof report};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control = {};
  msghdr header = {nullptr, 0, &body, 1, control.data(), control.size(), 0};
};

void SendListener(const Descriptor& listener) {
  if (!listener) ReportFailure(Step::kWatch);
  Message message;
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  const int number = listener.get();
  std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  if (sendmsg(kReports, &message.header, MSG_NOSIGNAL) < 0) ReportFailure(Step::kWatch);
}

Descriptor ListenerIn(const Message& message) {
  int number = -1;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message.header))
    std::memcpy(&number, CMSG_DATA(rights), sizeof number);
  return Descriptor(number);
}

std::array<Descriptor, 2> SocketPair(int type) {
  std::array<int, 2> ends;
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) ThrowErrno("make a socket");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

[[noreturn]] void BecomeCommand(ProcessSpec spec) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setpgid(0, 0);
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  // When memory runs out, the kernel should take one row rather than the night.
  Descriptor(open("/proc/self/oom_score_adj", O_WRONLY)).WriteAll("500");

  if (!spec.view.empty()) {
    std::error_code gone;
    spec.folder = std::filesystem::current_path(gone) / spec.folder;
    if (!EnterView(spec.view)) ReportFailure(Step::kView);
  }
  if (!spec.folder.empty() && chdir(spec.folder.c_str()) != 0) ReportFailure(Step::kFolder);
  if (!spec.cpus.empty() && !BindToCpus(spec.cpus)) ReportFailure(Step::kCpus);
  if (!spec.nodes.empty() && !BindMemory(spec.nodes)) ReportFailure(Step::kMemory);

  std::vector<std::string> variables;
  for (const auto& [name, value] : spec.environment) {
    variables.push_back(fmt::format("{}={}", name, value));
  }
  std::vector<char*> environment = Pointers(variables), arguments = Pointers(spec.arguments);
  environ = environment.data();  // execvp searches the PATH in here.
  if (spec.watch != nullptr) SendListener(PathWatch::Install());
  execvp(arguments[0], arguments.data());
  ReportFailure(Step::kExec);
  _exit(127);
}

// Leaves the keeper only these descriptors, numbered from 0. One more would hold open a lock, or
// the socket whose closing another keeper waits for.
void KeepOnly(std::array<int, kDescriptors> descriptors) {
  for (int& descriptor : descriptors) descriptor = fcntl(descriptor, F_DUPFD, kDescriptors);
  for (int i = 0; i < kDescriptors; ++i) dup3(descriptors[i], i, i < kSocket ? 0 : O_CLOEXEC);
  closefrom(kDescriptors);
}

// Collects the children that have ended. Returns false if there is no other.
bool Reap(pid_t command, std::optional<int>& command_status) {
  int status = 0;
  pid_t ended = 0;
  while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
    if (ended == command) command_status = status;
  }
  return ended == 0;
}

[[noreturn]] void BecomeKeeper(const ProcessSpec& spec, int socket, int reports) noexcept {
  // No signal meant for nightbench, by terminal, group or name, may end the keeper first.
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  setsid();
  prctl(PR_SET_NAME, "worker-keeper");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  signal(SIGCHLD, SIG_DFL);
  KeepOnly({spec.streams[0], spec.streams[1], spec.streams[2], socket, reports});

  const pid_t command = fork();
  if (command == 0) BecomeCommand(spec);
  if (command < 0) ReportFailure(Step::kFork);
  for (const int descriptor : {0, 1, 2, kReports}) close(descriptor);

  // Stopping and continuing a worker must not wake the keeper in the middle of a timed call.
  struct sigaction only_exits = {};
  only_exits.sa_flags = SA_NOCLDSTOP;
  sigaction(SIGCHLD, &only_exits, nullptr);
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  const int children = signalfd(-1, &signals, 0);

  std::optional<int> status;
  const auto wait = [&](bool also_for_socket) {
    std::array<pollfd, 2> events = {{{children, POLLIN, 0}, {kSocket, POLLIN, 0}}};
    poll(events.data(), also_for_socket ? 2 : 1, also_for_socket ? -1 : 10);
    signalfd_siginfo drained;
    return events[0].revents != 0 && read(children, &drained, sizeof drained) > 0;
  };
  while (Reap(command, status) && !status && wait(true)) {
  }

  bool killing = !(status && spec.may_leave_processes);
  while (killing && Reap(command, status)) {
    killing = false;  // Stays so if all that remain belong to another user.
    for (const pid_t process : Descendants(getpid())) killing |= kill(process, SIGKILL) == 0;
    wait(false);
  }
  if (status) send(kSocket, &*status, sizeof *status, MSG_NOSIGNAL);
  _exit(0);
}

std::string Action(Step step, const ProcessSpec& spec) {
  if (step == Step::kView) return "put its old files in place";
  if (step == Step::kWatch) return "watch which files it reads";
  if (step == Step::kFolder) return "enter " + spec.folder.string();
  if (step == Step::kCpus) return "bind to the planned CPUs";
  if (step == Step::kMemory) return "bind memory";
  return "run " + spec.arguments[0];
}

}  // namespace

Pipe::Pipe() {
  std::array<int, 2> ends;
  if (pipe2(ends.data(), O_CLOEXEC) != 0) ThrowErrno("make a pipe");
  reader = Descriptor(ends[0]);
  writer = Descriptor(ends[1]);
}

ProcessTree::ProcessTree(const ProcessSpec& spec) {
  if (spec.arguments.empty()) throw UsageError("a command cannot be empty");
  auto [our_end, keepers_end] = SocketPair(SOCK_STREAM);
  auto [reports, reporters_end] = SocketPair(SOCK_SEQPACKET);
  socket_ = std::move(our_end);
  keeper_ = fork();
  if (keeper_ == 0) BecomeKeeper(spec, keepers_end.get(), reporters_end.get());
  if (keeper_ < 0) ThrowErrno("start a process");

  // A successful exec closes the other end.
  reporters_end = Descriptor();
  for (;;) {
    Message message;
    if (TEMP_FAILURE_RETRY(recvmsg(reports.get(), &message.header, MSG_CMSG_CLOEXEC)) <= 0) break;
    if (Descriptor listener = ListenerIn(message)) {
      spec.watch->Listen(std::move(listener));
      continue;
    }
    const auto [step, error] = message.report;
    (step == Step::kMemory ? memory_error_ : start_error_) =
        fmt::format("cannot {}: {}", Action(step, spec), std::strerror(error));
  }
}

const std::vector<pid_t>& ProcessTree::Members() {
  // Reading all of /proc is slow, and needless unless some process has started since last time.
  const std::string load = ReadKernelFile("/proc/loadavg");
  const std::string_view newest = Split(load, ' ').back();
  if (!status_ && (members_.empty() || newest != newest_process_)) {
    newest_process_ = newest;
    members_ = Descendants(keeper_);
  }
  return members_;
}

int ProcessTree::Finish() {
  if (!status_) {
    shutdown(socket_.get(), SHUT_WR);
    int status = 0;
    const bool told = TEMP_FAILURE_RETRY(read(socket_.get(), &status, sizeof status)) > 0;
    TEMP_FAILURE_RETRY(waitpid(keeper_, nullptr, 0));
    // A keeper that was killed takes the command with it.
    status_ = told ? status : W_EXITCODE(0, SIGKILL);
    members_.clear();
  }
  return *status_;
}

std::string DescribeWaitStatus(int status) {
  if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return name != nullptr ? fmt::format("was killed by SIG{}", name)
                         : fmt::format("was killed by signal {}", WTERMSIG(status));
}

}  // namespace nightbench
