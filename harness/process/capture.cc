#include "harness/process/capture.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/error.h"
#include "harness/base/text.h"

namespace nightbench {
namespace {

constexpr size_t kTailBytes = 1000;
constexpr size_t kTailLines = 5;

}  // namespace

Capture::Capture(const std::filesystem::path& path) {
  if (path.empty()) {
    file_ = Descriptor(memfd_create("nightbench", MFD_CLOEXEC));
  } else {
    std::error_code reported_by_open;
    std::filesystem::create_directories(path.parent_path(), reported_by_open);
    file_ = Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  }
  if (!file_) ThrowErrno("open the log " + path.string());
  start_ = lseek(file_.get(), 0, SEEK_END);
}

std::string Capture::LastBytes(size_t count) const {
  const off_t end = lseek(file_.get(), 0, SEEK_END);
  std::string bytes(std::clamp<off_t>(end - start_, 0, count), '\0');
  const ssize_t size = pread(file_.get(), bytes.data(), bytes.size(), end - bytes.size());
  bytes.resize(std::max<ssize_t>(size, 0));
  return bytes;
}

std::string Capture::LastLines() const {
  const std::string text = AsText(LastBytes(kTailBytes));
  const auto lines = Split(Trim(text), '\n');
  const auto first = lines.end() - std::min(lines.size(), kTailLines);
  return fmt::to_string(fmt::join(first, lines.end(), "\n"));
}

std::string AsText(std::string_view bytes) {
  using nlohmann::json;
  auto text = json::parse(json(bytes).dump(-1, ' ', false, json::error_handler_t::replace))
                  .get<std::string>();
  std::erase_if(text, [](unsigned char c) { return std::iscntrl(c) && c != '\n' && c != '\t'; });
  return text;
}

}  // namespace nightbench
