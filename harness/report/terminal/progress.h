#pragma once

#include <functional>
#include <memory>
#include <string>

namespace indicators {
class ProgressBar;
}

namespace nightbench {

// A bar on stderr, drawn only if that is a terminal, and wiped at the end.
class Progress {
 public:
  explicit Progress(size_t total = 1);
  ~Progress();

  void SetTotal(size_t total) { total_ = total; }
  void Advance() { ++done_; }
  // Where there is no bar, each step gets a line instead.
  void AlsoWithoutTerminal() { prints_lines_ = true; }
  std::function<void(const std::string&)> Steps();  // Redraws the bar with the text given.

 private:
  std::unique_ptr<indicators::ProgressBar> bar_;
  size_t total_;
  size_t done_ = 0;
  bool prints_lines_ = false;
};

}  // namespace nightbench
