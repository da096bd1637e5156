#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nightbench {

// The kernel's list syntax, "0-3,8", as ascending distinct indexes; nothing if it is malformed.
std::optional<std::vector<int>> ParseIndexList(std::string_view text);
std::string FormatIndexList(std::vector<int> indexes);

// numactl's syntax, which adds "all", a leading "+" for positions within `allowed`, and a leading
// "!" for the rest of `allowed`. Throws UsageError, calling an index a `noun`.
std::vector<int> SelectIndexes(std::string_view text, std::vector<int> allowed,
                               std::string_view noun);

}  // namespace nightbench
