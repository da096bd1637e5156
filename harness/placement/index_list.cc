#include "harness/placement/index_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "harness/base/error.h"
#include "harness/base/text.h"

namespace nightbench {
namespace {

// Linux is built for at most 8192 CPUs. The bound keeps "0-2000000000" from filling memory.
constexpr unsigned kLargestIndex = 65535;

bool Consume(std::string_view& text, char prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(1);
  return true;
}

}  // namespace

std::optional<std::vector<int>> ParseIndexList(std::string_view text) {
  std::vector<std::pair<int, int>> ranges;
  for (const std::string_view range : Split(text, ',')) {
    const auto ends = Split(range, '-');
    const auto first = ParseNumber<unsigned>(ends.front());
    const auto last = ParseNumber<unsigned>(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last || *last > kLargestIndex) return {};
    ranges.emplace_back(*first, *last);
  }
  std::ranges::sort(ranges);
  std::vector<int> indexes;
  for (auto [next, last] : ranges) {
    if (!indexes.empty()) next = std::max(next, indexes.back() + 1);
    while (next <= last) indexes.push_back(next++);
  }
  return indexes;
}

std::string FormatIndexList(std::vector<int> indexes) {
  std::ranges::sort(indexes);
  std::string text;
  for (size_t first = 0, last = 0; first < indexes.size(); first = ++last) {
    while (last + 1 < indexes.size() && indexes[last + 1] <= indexes[last] + 1) ++last;
    text += fmt::format("{}{}", text.empty() ? "" : ",", indexes[first]);
    if (indexes[last] != indexes[first]) text += fmt::format("-{}", indexes[last]);
  }
  return text;
}

std::vector<int> SelectIndexes(std::string_view text, std::vector<int> allowed,
                               std::string_view noun) {
  std::ranges::sort(allowed);
  std::string_view list = Trim(text);
  if (Lowercase(list) == "all") return allowed;
  const bool inverse = Consume(list, '!');
  const bool relative = Consume(list, '+');
  const auto listed = ParseIndexList(list);
  if (!listed) {
    throw UsageError(
        fmt::format("'{}' is not a {} list; write it like 0-3,8 or +0-3 or !0 or all", text, noun));
  }

  std::vector<int> selected;
  for (int position = 0; position < std::ssize(allowed); ++position) {
    const int name = relative ? position : allowed[position];
    if (std::ranges::binary_search(*listed, name) != inverse) selected.push_back(allowed[position]);
  }
  if (!inverse && selected.size() != listed->size()) {
    throw UsageError(fmt::format("the {0} list '{1}' reaches outside the allowed {0}s, {2}", noun,
                                 text, FormatIndexList(allowed)));
  }
  if (selected.empty()) throw UsageError(fmt::format("'{}' leaves no {}", text, noun));
  return selected;
}

}  // namespace nightbench
