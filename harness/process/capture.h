#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

#include "harness/base/files.h"

namespace nightbench {

// A file that takes a child's output. Unlike a pipe it never blocks the child, and needs no reader.
class Capture {
 public:
  // Appends to `path`, or to a file in memory if that is empty. Throws HarnessError.
  explicit Capture(const std::filesystem::path& path = {});

  const Descriptor& file() const { return file_; }

  // The end of what was written since construction.
  std::string LastBytes(size_t count) const;

  // Its last few lines, fit to go into a message.
  std::string LastLines() const;

 private:
  Descriptor file_;
  off_t start_ = 0;
};

// Another program's bytes as valid UTF-8, with no control character but newline and tab.
std::string AsText(std::string_view bytes);

}  // namespace nightbench
