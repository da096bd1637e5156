#include "harness/process/path_watch.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <vector>

#include "harness/process/procfs.h"
#include "harness/process/try_in_child.h"

namespace nightbench {
namespace {

using Use = PathCall::Use;

// Newer than the kernel headers that we build with: of Linux 5.19 and 6.6.
constexpr unsigned kWaitKillable = 1U << 5;
constexpr unsigned long kSetListenerFlags = SECCOMP_IOW(4, __u64);
constexpr unsigned long kWakeOnSameCpu = 1;

#ifdef __x86_64__
constexpr unsigned kArchitecture = AUDIT_ARCH_X86_64;
#else
constexpr unsigned kArchitecture = AUDIT_ARCH_AARCH64;
#endif

constexpr int kNone = -1;

// Where a system call has its arguments.
struct Signature {
  unsigned number;
  Use use;     // An open's flags may say otherwise.
  int folder;  // The descriptor that a relative path starts from.
  int path;
  int flags = kNone;
  bool follows_link = true;
};

constexpr auto kSignatures = std::to_array<Signature>({
#ifdef __x86_64__
    {SYS_open, Use::kRead, kNone, 0, 1},
    {SYS_creat, Use::kWrite, kNone, 0},
    {SYS_stat, Use::kLook, kNone, 0},
    {SYS_lstat, Use::kLook, kNone, 0, kNone, false},
    {SYS_access, Use::kLook, kNone, 0},
    {SYS_readlink, Use::kLook, kNone, 0, kNone, false},
    {SYS_mkdir, Use::kWrite, kNone, 0, kNone, false},
    {SYS_rename, Use::kWrite, kNone, 1, kNone, false},
    {SYS_link, Use::kWrite, kNone, 1, kNone, false},
    {SYS_symlink, Use::kWrite, kNone, 1, kNone, false},
#endif
    {SYS_openat, Use::kRead, 0, 1, 2},
    {SYS_openat2, Use::kRead, 0, 1, 2},
    {SYS_execve, Use::kExecute, kNone, 0},
    {SYS_execveat, Use::kExecute, 0, 1},
    {SYS_chdir, Use::kLook, kNone, 0},
    {SYS_newfstatat, Use::kLook, 0, 1, 3},
    {SYS_statx, Use::kLook, 0, 1, 2},
    {SYS_faccessat, Use::kLook, 0, 1},
    {SYS_faccessat2, Use::kLook, 0, 1, 3},
    {SYS_readlinkat, Use::kLook, 0, 1, kNone, false},
    {SYS_mkdirat, Use::kWrite, 0, 1, kNone, false},
    {SYS_renameat, Use::kWrite, 2, 3, kNone, false},
    {SYS_renameat2, Use::kWrite, 2, 3, kNone, false},
    {SYS_linkat, Use::kWrite, 2, 3, kNone, false},
    {SYS_symlinkat, Use::kWrite, 1, 2, kNone, false},
});

std::vector<sock_filter> Filter() {
  std::vector<sock_filter> filter = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kArchitecture, 0, kSignatures.size() + 1),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  auto to_notify = static_cast<uint8_t>(kSignatures.size());
  for (const Signature& signature : kSignatures)
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, signature.number, to_notify--, 0));
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF));
  return filter;
}

// Returns the bytes read, which stop short at a page that is not mapped.
ssize_t ReadMemory(pid_t thread, uint64_t address, void* into, size_t bytes) {
  const iovec local = {into, bytes};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const iovec remote = {reinterpret_cast<void*>(address), bytes};
  return std::max<ssize_t>(0, process_vm_readv(thread, &local, 1, &remote, 1, 0));
}

Use UseOfOpen(uint64_t flags) {
  if ((flags & O_PATH) != 0 || (flags & O_TMPFILE) == O_TMPFILE) return Use::kLook;
  if ((flags & O_ACCMODE) == O_WRONLY || (flags & O_TRUNC) != 0) return Use::kWrite;
  return (flags & (O_RDWR | O_CREAT)) != 0 ? Use::kReadWrite : Use::kRead;
}

// Its path is empty if the call has none after all, as for a stat of a descriptor.
PathCall Decode(const seccomp_notif& notice) {
  const Signature& signature =
      *std::ranges::find(kSignatures, static_cast<unsigned>(notice.data.nr), &Signature::number);
  const auto& arguments = notice.data.args;
  PathCall call = {static_cast<pid_t>(notice.pid), "", signature.use, signature.follows_link};
  std::array<char, PATH_MAX> text;
  const size_t bytes = ReadMemory(call.thread, arguments[signature.path], text.data(), text.size());
  call.path.assign(text.data(), strnlen(text.data(), bytes));
  if (call.path.empty()) return call;

  uint64_t flags = signature.flags == kNone ? 0 : arguments[signature.flags];
  if (signature.number == SYS_openat2) ReadMemory(call.thread, flags, &flags, sizeof flags);
  if (signature.use == Use::kRead) call.use = UseOfOpen(flags);
  if ((flags & (signature.use == Use::kRead ? O_NOFOLLOW : AT_SYMLINK_NOFOLLOW)) != 0)
    call.follows_link = false;
  if (call.path.starts_with('/')) return call;

  const int folder =
      signature.folder == kNone ? AT_FDCWD : static_cast<int>(arguments[signature.folder]);
  std::error_code gone;
  const std::string start = std::filesystem::read_symlink(
      ProcessFolder(call.thread) / (folder == AT_FDCWD ? "cwd" : fmt::format("fd/{}", folder)),
      gone);
  call.path = start.starts_with('/') ? start + "/" + call.path : "";
  return call;
}

bool LetContinue(int listener, uint64_t id) {
  seccomp_notif_resp response = {id, 0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  return ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response) == 0;
}

}  // namespace

Descriptor PathWatch::Install() {
  std::vector<sock_filter> filter = Filter();
  const sock_fprog program = {static_cast<unsigned short>(filter.size()), filter.data()};
  const auto install = [&](unsigned more_flags) {
    // Older kernels would otherwise switch on mitigations that slow every call.
    constexpr unsigned kFlags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    return Descriptor(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, kFlags | more_flags, &program));
  };
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  Descriptor listener = install(kWaitKillable);
  if (!listener) listener = install(0);
  return listener;
}

void PathWatch::Listen(Descriptor listener) {
  listener_ = std::move(listener);
  ioctl(listener_.get(), kSetListenerFlags, kWakeOnSameCpu);
  stop_ = Descriptor(eventfd(0, EFD_CLOEXEC));
  thread_ = std::thread([this] { Serve(); });
}

PathWatch::~PathWatch() {
  if (!listening()) return;
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

void PathWatch::Serve() const {
  sigset_t signals;
  sigfillset(&signals);
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
  for (;;) {
    std::array<pollfd, 2> events = {{{listener_.get(), POLLIN, 0}, {stop_.get(), POLLIN, 0}}};
    poll(events.data(), events.size(), -1);
    if (events[1].revents != 0 || (events[0].revents & POLLHUP) != 0) return;
    // The kernel's structure may grow, and it writes all of it.
    std::array<seccomp_notif, 4> notice = {};
    if ((events[0].revents & POLLIN) == 0 ||
        ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_RECV, notice.data()) != 0) {
      continue;
    }
    if (const PathCall call = Decode(notice[0]); !call.path.empty()) on_call_(call);
    LetContinue(listener_.get(), notice[0].id);
  }
}

const std::string& WatchProblem() {
  static const std::string kProblem = TryInChild([] {
    const Descriptor listener = PathWatch::Install();
    // Before Linux 5.5 the flag is refused. From then on it is the call that is unknown.
    return listener && !LetContinue(listener.get(), 0) && errno == ENOENT;
  });
  return kProblem;
}

}  // namespace nightbench
