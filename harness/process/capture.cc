#include "harness/process/capture.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include <sys/stat.h>
#include "harness/base/error.h"
#include "harness/base/text.h"

namespace nightbench {
namespace {

constexpr size_t kTailBytes = 1000;
constexpr size_t kTailLines = 5;

}  // namespace

Capture::Capture() : file_(memfd_create("nightbench", MFD_CLOEXEC)) {
  if (!file_) ThrowErrno("make a file for a command's output");
  fcntl(file_.get(), F_SETFL, O_APPEND);
}

size_t Capture::size() const {
  struct stat facts = {};
  fstat(file_.get(), &facts);
  return facts.st_size;
}

std::string Capture::Read(size_t begin, size_t end, size_t most) const {
  const size_t wanted = end - std::min(begin, end);
  std::string bytes(std::min(wanted, most), '\0');
  const ssize_t count = pread(file_.get(), bytes.data(), bytes.size(), end - bytes.size());
  bytes.resize(std::max<ssize_t>(count, 0));
  if (wanted > most) bytes.erase(0, bytes.find_first_of("\r\n") + 1);
  return bytes;
}

void Capture::Shed() const {
  if (const size_t bytes = size(); bytes > kMaxBytes) {
    fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, bytes - kMaxBytes);
  }
}

bool WaitWhileCapturing(std::span<pollfd> events, Seconds timeout,
                        std::initializer_list<const Capture*> captures) {
  constexpr Seconds kShedEvery(0.25);
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    const Seconds left = timeout - (std::chrono::steady_clock::now() - start);
    const bool ready = WaitForEvents(events, std::min(left, kShedEvery));
    for (const Capture* capture : captures) capture->Shed();
    if (ready || left <= kShedEvery) return ready;
  }
}

std::string LastLines(std::string_view log) {
  const std::string text = AsText(log.substr(log.size() - std::min(log.size(), kTailBytes)));
  const auto lines = Split(Trim(text), '\n');
  const auto first = lines.end() - std::min(lines.size(), kTailLines);
  return fmt::to_string(fmt::join(first, lines.end(), "\n"));
}

std::string AsText(std::string_view bytes) {
  using nlohmann::json;
  auto text = json::parse(json(bytes).dump(-1, ' ', false, json::error_handler_t::replace))
                  .get<std::string>();
  std::erase_if(text, [](unsigned char c) { return std::iscntrl(c) && c != '\n' && c != '\t'; });
  // XML allows neither of these two.
  return Replace(Replace(text, "\uFFFE", "\uFFFD"), "\uFFFF", "\uFFFD");
}

}  // namespace nightbench
