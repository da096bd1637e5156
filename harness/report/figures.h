#pragma once

#include <optional>
#include <string>

#include "harness/records/metric.h"

// Numbers as people read them, alike in a terminal and on a page.
namespace nightbench {

// Each gives an empty cell for an absent figure.
std::string FormatNumber(std::optional<double> value, std::string_view unit = "");  // 3+ digits.
std::string FormatCount(std::optional<long> count);
std::string FormatPercent(std::optional<double> change);
std::string FormatInterval(const Change& change);
std::string FormatDuration(double seconds);

}  // namespace nightbench
