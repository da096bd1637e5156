#include "harness/process/file_view.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "harness/base/files.h"
#include "harness/process/try_in_child.h"

namespace nightbench {
namespace {

using Action = ViewStep::Action;

// While the view is made, the real files and the view lie side by side.
const std::string kReal = "/real", kView = "/view";

bool Write(const char* file, std::string_view text) {
  const Descriptor descriptor(open(file, O_WRONLY | O_CLOEXEC));
  return descriptor && descriptor.WriteAll(text);
}

bool Unshare() {
  if (unshare(CLONE_NEWNS) == 0) return true;
  const uid_t user = geteuid();
  const gid_t group = getegid();
  return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && Write("/proc/self/setgroups", "deny") &&
         Write("/proc/self/uid_map", fmt::format("{0} {0} 1", user)) &&
         Write("/proc/self/gid_map", fmt::format("{0} {0} 1", group));
}

bool Bind(const std::string& source, const std::string& target) {
  return mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0;
}

bool MountInMemory(const std::string& target) {
  return mount("nightbench", target.c_str(), "tmpfs", 0, "mode=0755") == 0;
}

Descriptor Create(const std::string& path) {
  return Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
}

bool Show(const std::string& source, const std::string& target) {
  struct stat facts{};
  if (lstat(source.c_str(), &facts) != 0) return true;
  if (S_ISLNK(facts.st_mode)) {
    std::error_code error;
    std::filesystem::copy_symlink(source, target, error);
    return true;
  }
  const bool made = S_ISDIR(facts.st_mode) ? mkdir(target.c_str(), S_IRWXU) == 0
                                           : static_cast<bool>(Create(target));
  return made && (Bind(source, target) || errno == ENOENT || errno == EACCES);
}

bool MakeReadOnly(const std::string& target) {
  struct statvfs facts{};
  if (statvfs(target.c_str(), &facts) != 0) return false;
  // A user namespace may not drop these. The flags have the same values in both calls.
  const unsigned long kept = facts.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
  return mount(nullptr, target.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | kept,
               nullptr) == 0;
}

bool MakeFile(const ViewStep& step, const std::string& target) {
  constexpr long kBillion = 1'000'000'000;
  const Descriptor file = Create(target);
  if (!file) return false;
  if (step.action == Action::kCopy) {
    const Descriptor source(open((kReal + step.source).c_str(), O_RDONLY | O_CLOEXEC));
    ssize_t sent = 0;
    while ((sent = sendfile(file.get(), source.get(), nullptr, kBillion)) > 0) {
    }
    if (sent < 0) return false;
  } else if (ftruncate(file.get(), step.size) != 0) {
    return false;
  }
  const timespec modified = {step.modified_ns / kBillion, std::abs(step.modified_ns % kBillion)};
  return fchmod(file.get(), step.mode) == 0 &&
         futimens(file.get(), std::array{modified, modified}.data()) == 0;
}

bool Take(const ViewStep& step) {
  const std::string target = kView + step.path;
  switch (step.action) {
    case Action::kCover:
      return MountInMemory(target);
    case Action::kCoverOnDisk:
      return Bind(kReal + step.source, target);
    case Action::kFolder:
      return mkdir(target.c_str(), S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH) == 0;
    case Action::kLink:
      return symlink(step.source.c_str(), target.c_str()) == 0;
    case Action::kShow:
      return Show(kReal + step.path, target);
    case Action::kShowReadOnly:
      return Create(target) && Bind(kReal + step.source, target) && MakeReadOnly(target);
    case Action::kCopy:
    case Action::kBlank:
      return MakeFile(step, target);
  }
  return false;
}

}  // namespace

bool EnterView(const FileView& view) {
  // Any folder would do for the scaffold, as moving the root there uncovers it again.
  return Unshare() && mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0 &&
         MountInMemory("/proc") && chdir("/proc") == 0 && mkdir("real", S_IRWXU) == 0 &&
         mkdir("view", S_IRWXU) == 0 && syscall(SYS_pivot_root, ".", "real") == 0 &&
         Bind(kReal, kView) && std::ranges::all_of(view, Take) && chdir(kView.c_str()) == 0 &&
         syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0 && chdir("/") == 0;
}

const std::string& ViewProblem() {
  static const std::string kProblem = TryInChild([] { return EnterView({}); });
  return kProblem;
}

}  // namespace nightbench
