#include "harness/report/terminal/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <indicators/progress_bar.hpp>
#include <iostream>

#include "harness/report/terminal/table.h"

namespace nightbench {
namespace {

namespace option = indicators::option;

constexpr size_t kBarWidth = 20;
constexpr size_t kSteps = 1000;
constexpr const char* kWipeLine = "\r\033[K";

size_t RoomForText() {
  constexpr size_t kTakenByBar = kBarWidth + 16;  // With its brackets and the elapsed time.
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return std::max<size_t>(size.ws_col == 0 ? 80 : size.ws_col, kTakenByBar) - kTakenByBar;
}

}  // namespace

Progress::Progress(size_t total) : total_(total) {
  if (!isatty(STDERR_FILENO)) return;
  bar_ = std::make_unique<indicators::ProgressBar>(
      option::BarWidth{kBarWidth}, option::MaxProgress{kSteps}, option::ShowElapsedTime{true},
      option::Stream{std::cerr});
}

Progress::~Progress() {
  if (bar_) std::cerr << kWipeLine;
}

std::function<void(const std::string&)> Progress::Steps() {
  return [this](const std::string& step) {
    if (!bar_ && prints_lines_)
      fmt::print(stderr, "[{}/{}] {}\n", done_ + 1, total_, Printable(step));
    if (!bar_) return;
    bar_->set_option(option::PostfixText{
        fmt::format("{}/{} {}", done_, total_, Printable(step)).substr(0, RoomForText())});
    std::cerr << kWipeLine;
    bar_->set_progress(std::min(kSteps * done_ / total_, kSteps - 1));
  };
}

}  // namespace nightbench
