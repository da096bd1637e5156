#include "harness/base/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "harness/base/error.h"
#include "harness/base/text.h"

namespace nightbench {

namespace fs = std::filesystem;

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

bool Descriptor::ReadBlocks(const std::function<void(std::string_view)>& consume) const {
  std::array<char, 1 << 16> block;
  for (;;) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(number_, block.data(), block.size()));
    if (size <= 0) return size == 0;
    consume({block.data(), static_cast<size_t>(size)});
  }
}

bool Descriptor::WriteAll(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t size = TEMP_FAILURE_RETRY(write(number_, bytes.data(), bytes.size()));
    if (size < 0) return false;
    bytes.remove_prefix(size);
  }
  return true;
}

std::string ReadFile(const fs::path& path, size_t limit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string contents;
  const auto append = [&](std::string_view block) {
    if (contents.size() + block.size() > limit) {
      throw UsageError(fmt::format("{} is past the limit of {} bytes", path.string(), limit));
    }
    contents += block;
  };
  if (!file || !file.ReadBlocks(append)) {
    throw UsageError(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  }
  return contents;
}

void WriteFileAtomically(const fs::path& path, std::string_view contents) {
  const fs::path folder = fs::absolute(path).parent_path();
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    throw HarnessError(fmt::format("cannot make {}: {}", folder.string(), error.message()));

  const fs::path draft = folder / fmt::format(".{}.{}.tmp", path.filename().string(), getpid());
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (file && file.WriteAll(contents) && fsync(file.get()) == 0 &&
      rename(draft.c_str(), path.c_str()) == 0) {
    return;
  }
  const int cause = errno;
  unlink(draft.c_str());
  throw HarnessError(fmt::format("cannot write {}: {}", path.string(), std::strerror(cause)));
}

std::string ReadKernelFile(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string contents;
  if (file) file.ReadBlocks([&](std::string_view block) { contents += block; });
  return std::string(Trim(contents));
}

std::string KernelField(std::string_view text, std::string_view key) {
  for (std::string_view line : Split(text, '\n')) {
    if (!line.starts_with(key)) continue;
    line.remove_prefix(key.size());
    if (Trim(line).starts_with(':')) return std::string(Trim(Trim(line).substr(1)));
    // With a colon further on, `key` was only the first word of a longer one.
    if (line.starts_with(' ') && line.find(':') == line.npos) return std::string(Trim(line));
  }
  return "";
}

long KernelCounter(std::string_view text, std::string_view key) {
  const std::string value = KernelField(text, key);
  return ParseNumber<long>(Split(value, ' ').front()).value_or(0);
}

TemporaryFolder::TemporaryFolder(const fs::path& within) {
  std::string name = within / "nightbench-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) ThrowErrno("make a temporary folder");
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace nightbench
