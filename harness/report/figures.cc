#include "harness/report/figures.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace nightbench {

std::string FormatNumber(std::optional<double> value, std::string_view unit) {
  if (!value) return "";
  const int decimals = *value > 0 ? 2 - static_cast<int>(std::floor(std::log10(*value))) : 0;
  return fmt::format("{:.{}f}{}", *value, std::clamp(decimals, 0, 9), unit);
}

std::string FormatCount(std::optional<long> count) { return count ? std::to_string(*count) : ""; }

std::string FormatPercent(std::optional<double> change) {
  return change ? fmt::format("{:+.1f}%", 100 * *change) : "";
}

std::string FormatInterval(const Change& change) {
  if (!change.interval) return "";
  return fmt::format("[{}, {}]", FormatPercent(change.interval->front()),
                     FormatPercent(change.interval->back()));
}

std::string FormatDuration(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  if (seconds < 7200) return fmt::format("{:.0f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

std::string DescribeCalls(const Row& row) {
  std::string text = fmt::format("{} calls:", row.calls.value());
  for (const auto& [name, value] : {std::pair("mean", row.mean_ms),
                                    {"p90", row.p90_ms},
                                    {"p99", row.p99_ms},
                                    {"maximum", row.max_ms}}) {
    if (value) text += fmt::format(" {} {},", name, FormatNumber(value, " ms"));
  }
  text.pop_back();
  return text;
}

}  // namespace nightbench
