#pragma once

#include <bitset>
#include <string>
#include <string_view>

namespace nightbench {

// When a suite is due: "02:30", "sat 04:00" or "mon-fri 22:00" in local time, or "every 6h".
class Schedule {
 public:
  // Throws UsageError.
  explicit Schedule(std::string_view text);

  // The first due moment after `time`, in Unix time. A time of day that the clocks skip is due as
  // if they had not changed yet; one that they repeat is due only the first time.
  long NextAfter(long time) const;

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  long interval_s_ = 0;
  std::bitset<7> weekdays_;  // From Sunday.
  long time_of_day_s_ = 0;
};

}  // namespace nightbench
