#include "harness/base/clock.h"

#include <array>
#include <chrono>

namespace nightbench {

long Now() { return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()); }

std::tm LocalTime(long time) {
  tzset();
  std::tm local = {};
  localtime_r(&time, &local);
  return local;
}

std::string FormatTime(long time) {
  const std::tm local = LocalTime(time);
  std::array<char, 64> text;
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T %Z", &local)};
}

}  // namespace nightbench
