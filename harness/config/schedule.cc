#include "harness/config/schedule.h"

#include <fmt/format.h>

#include <array>
#include <optional>

#include "harness/base/clock.h"
#include "harness/base/error.h"
#include "harness/base/text.h"

namespace nightbench {
namespace {

constexpr long kMinute = 60, kHour = 60 * kMinute, kDay = 24 * kHour;
constexpr int kWeekdayOfEpoch = 4;

// A word may be cut short, down to `shortest` letters.
bool Abbreviates(std::string_view word, std::string_view whole, size_t shortest) {
  return word.size() >= shortest && whole.starts_with(word);
}

std::optional<int> ParseWeekday(std::string_view word) {
  constexpr std::array kNames = {"sunday",   "monday", "tuesday", "wednesday",
                                 "thursday", "friday", "saturday"};
  for (int day = 0; day < 7; ++day) {
    if (Abbreviates(Trim(word), kNames[day], 3)) return day;
  }
  return std::nullopt;
}

std::optional<std::bitset<7>> ParseWeekdays(std::string_view text) {
  std::bitset<7> days;
  if (text.empty() || text == "daily") return days.set();
  for (const std::string_view range : Split(text, ',')) {
    const auto ends = Split(range, '-');
    const auto first = ParseWeekday(ends.front()), last = ParseWeekday(ends.back());
    if (ends.size() > 2 || !first || !last) return std::nullopt;
    for (int day = *first; day != *last; day = (day + 1) % 7) days.set(day);
    days.set(*last);
  }
  return days;
}

std::optional<long> ParseTimeOfDay(std::string_view text) {
  const auto parts = Split(text, ':');
  if (parts.size() != 2 || parts[1].size() != 2) return std::nullopt;
  const auto hour = ParseNumber<unsigned>(parts[0]), minute = ParseNumber<unsigned>(parts[1]);
  if (!hour || !minute || *hour > 23 || *minute > 59) return std::nullopt;
  return *hour * kHour + *minute * kMinute;
}

std::optional<long> ParseInterval(std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const long count = ParseNumber<int>(text.substr(0, digits)).value_or(0);
  for (const auto& [unit, seconds] :
       {std::pair{"seconds", 1L}, {"minutes", kMinute}, {"hours", kHour}}) {
    const bool in_range = count > 0 && count * seconds <= 366 * kDay;
    if (in_range && Abbreviates(Trim(text.substr(digits)), unit, 1)) return count * seconds;
  }
  return std::nullopt;
}

long Offset(long time) { return LocalTime(time).tm_gmtoff; }

// The moment at which local clocks show `shown`. mktime's choice near a change is unspecified.
long Moment(long shown) {
  const long before = shown - Offset(shown - kDay), after = shown - Offset(shown + kDay);
  const auto shows = [&](long time) { return time + Offset(time) == shown; };
  return !shows(before) && shows(after) ? after : before;
}

}  // namespace

Schedule::Schedule(std::string_view text) : text_(Trim(text)) {
  const std::string lower = Lowercase(text_);
  const std::string_view rule = lower;
  if (rule.starts_with("every ")) {
    interval_s_ = ParseInterval(Trim(rule.substr(rule.find(' ')))).value_or(0);
    if (interval_s_ > 0) return;
  }
  const size_t last_word = rule.rfind(' ') + 1;
  const auto weekdays = ParseWeekdays(Trim(rule.substr(0, last_word)));
  const auto time_of_day = ParseTimeOfDay(rule.substr(last_word));
  if (!weekdays || !time_of_day) {
    throw UsageError(fmt::format(
        R"('{}' is not a schedule; write it like "02:30", "sat 04:00", "mon-fri 22:00" or "every 6h")",
        text));
  }
  weekdays_ = *weekdays;
  time_of_day_s_ = *time_of_day;
}

long Schedule::NextAfter(long time) const {
  // Intervals count from the epoch, so that a late start does not push the later ones back.
  if (interval_s_ > 0) return (time / interval_s_ + 1) * interval_s_;
  for (long day = (time + Offset(time)) / kDay - 1;; ++day) {
    const long due = Moment(day * kDay + time_of_day_s_);
    if (due > time && weekdays_[(day + kWeekdayOfEpoch) % 7]) return due;
  }
}

}  // namespace nightbench
