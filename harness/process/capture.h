#pragma once

#include <poll.h>

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "harness/base/files.h"
#include "harness/base/interrupt.h"

namespace nightbench {

// A file in memory that takes a child's output. Unlike a pipe it never blocks the child, and needs
// no reader while a call is timed.
class Capture {
 public:
  static constexpr size_t kMaxBytes = size_t{16} << 20;

  Capture();  // Throws HarnessError.

  const Descriptor& file() const { return file_; }
  size_t size() const;

  // What was written between two sizes: at most `most`, the last, and then from a line's start.
  std::string Read(size_t begin, size_t end, size_t most = kMaxBytes) const;
  std::string ReadAll(size_t most = kMaxBytes) const { return Read(0, size(), most); }

  // Frees what is too old to be read.
  void Shed() const;

 private:
  Descriptor file_;
};

// WaitForEvents, during which a child that never stops writing cannot fill the memory.
bool WaitWhileCapturing(std::span<pollfd> events, Seconds timeout,
                        std::initializer_list<const Capture*> captures);

// Another program's bytes as valid UTF-8, with no control character but newline and tab.
std::string AsText(std::string_view bytes);

// The last few lines of a log as such text, fit to go into a message. Mask it first, as a secret
// that is cut in two is not found.
std::string LastLines(std::string_view log);

}  // namespace nightbench
