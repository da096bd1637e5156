#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace nightbench {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }

  // Both return false, with errno set, on failure.
  bool ReadBlocks(const std::function<void(std::string_view)>& consume) const;
  bool WriteAll(std::string_view bytes) const;

 private:
  int number_;
};

// A file that the user named. Throws UsageError if it is unreadable or longer than `limit` bytes.
std::string ReadFile(const std::filesystem::path& path, size_t limit = size_t{1} << 30);

// Replaces the file, making its folder if need be. After a crash or a full disk it holds either the
// old contents or the new. Throws HarnessError.
void WriteFileAtomically(const std::filesystem::path& path, std::string_view contents);

// A file of /proc or /sys, trimmed. It is empty where the kernel does not offer it.
std::string ReadKernelFile(const std::filesystem::path& path);

// In lines of "key: value" or "key value", the first value of `key`; empty if there is none.
std::string KernelField(std::string_view text, std::string_view key);

// The whole number that starts that value, or 0.
long KernelCounter(std::string_view text, std::string_view key);

// A new private folder that is removed with its contents.
class TemporaryFolder {
 public:
  TemporaryFolder() : TemporaryFolder(std::filesystem::temp_directory_path()) {}
  explicit TemporaryFolder(const std::filesystem::path& within);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace nightbench
