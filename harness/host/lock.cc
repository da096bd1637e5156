#include "harness/host/lock.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <pwd.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <tuple>

#include "harness/base/clock.h"
#include "harness/base/text.h"
#include "harness/process/capture.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

// Anyone may have put something at the path, so links are not followed and nothing may block.
constexpr int kOpenFlags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
constexpr Seconds kRetryAfter(0.25);

Seconds Patience() {
  const char* text = std::getenv("NIGHTBENCH_LOCK_WAIT");
  if (text == nullptr) return std::chrono::hours(12);
  const auto seconds = ParseNumber<double>(text);
  if (!(seconds >= 0)) {
    throw UsageError(
        fmt::format("NIGHTBENCH_LOCK_WAIT must be a number of seconds, not '{}'", text));
  }
  return Seconds(*seconds);
}

Descriptor Open(const fs::path& path) {
  // In a sticky folder O_CREAT is refused on another user's file, so creating is a step of its own.
  Descriptor file(open(path.c_str(), kOpenFlags | O_RDWR | O_CREAT | O_EXCL, 0666));
  if (file) fchmod(file.get(), 0666);
  const bool existed = !file && errno == EEXIST;
  if (existed) file = Descriptor(open(path.c_str(), kOpenFlags | O_RDWR));
  // A file that flock(1) made for another user can still be locked, though not signed.
  if (!file && existed) file = Descriptor(open(path.c_str(), kOpenFlags | O_RDONLY));
  struct stat facts = {};
  if (!file || fstat(file.get(), &facts) != 0) ThrowErrno("open the lock " + path.string());
  if (!S_ISREG(facts.st_mode) || facts.st_nlink > 1) {
    throw HarnessError(fmt::format("the lock {} is not a plain file", path.string()));
  }
  return file;
}

// A lock on a file that was cleaned away while we waited would keep nobody out.
bool StillNamed(const Descriptor& file) {
  struct stat facts = {};
  return fstat(file.get(), &facts) == 0 && facts.st_nlink > 0;
}

std::string Signature(const Descriptor& file) {
  std::array<char, 400> bytes;
  const ssize_t size = pread(file.get(), bytes.data(), bytes.size(), 0);
  if (size <= 0) return "a process that left no name";
  return AsText(Split({bytes.data(), static_cast<size_t>(size)}, '\n').front());
}

}  // namespace

Lock::Lock(const fs::path& path, const std::string& activity) : file_(Open(path)) {
  const Seconds patience = Patience();
  std::string announced;
  for (Seconds waited(0); flock(file_.get(), LOCK_EX | LOCK_NB) != 0 || !StillNamed(file_);
       waited += kRetryAfter) {
    if (StillNamed(file_) && errno != EWOULDBLOCK) ThrowErrno("lock " + path.string());
    // The pause comes first: a new holder has yet to sign, and `status` holds it for an instant.
    SleepFor(kRetryAfter);
    file_ = Open(path);
    const auto holder = Holder(path);
    if (!holder) continue;
    if (waited >= patience) {
      throw HarnessError(fmt::format("{} is held by {}", path.string(), *holder));
    }
    if (*holder != std::exchange(announced, *holder)) {
      spdlog::warn("waiting for {}, held by {}", path.string(), *holder);
    }
  }
  const passwd* user = getpwuid(getuid());
  // The lock holds even if a full disk refuses the signature.
  file_.WriteAll(fmt::format("{} (user {}, process {}, since {})\n", activity,
                             user != nullptr ? user->pw_name : std::to_string(getuid()), getpid(),
                             FormatTime(Now())));
}

Lock::~Lock() { std::ignore = ftruncate(file_.get(), 0); }

std::optional<std::string> Lock::Holder(const fs::path& path) {
  const Descriptor file(open(path.c_str(), kOpenFlags | O_RDONLY));
  if (!file || flock(file.get(), LOCK_SH | LOCK_NB) == 0) return std::nullopt;
  return Signature(file);
}

fs::path HostLockPath() {
  const char* chosen = std::getenv("NIGHTBENCH_LOCK");
  return chosen != nullptr && *chosen != '\0' ? fs::absolute(chosen) : "/tmp/nightbench.lock";
}

}  // namespace nightbench
