#pragma once

#include <optional>
#include <string>

#include "harness/records/row.h"

// Numbers as people read them, alike in a terminal and on a page.
namespace nightbench {

// Each gives an empty cell for an absent figure.
std::string FormatNumber(std::optional<double> value, std::string_view unit = "");  // 3+ digits.
std::string FormatCount(std::optional<long> count);
std::string FormatPercent(std::optional<double> change);
std::string FormatInterval(const Change& change);
std::string FormatDuration(double seconds);

// "320 calls: mean 5.21 ms, p90 5.40 ms, maximum 7.93 ms"
std::string DescribeCalls(const Row& row);

}  // namespace nightbench
