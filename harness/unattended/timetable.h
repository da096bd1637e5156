#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/config/config.h"

namespace nightbench {

// When a suite's nights are expected. The results folder keeps it, so `status` needs no config.
struct Timetable {
  std::string suite;
  std::vector<Schedule> schedules;
  double overdue_after_s = 0;
  long since = 0;  // When these schedules began to apply.
};

// A time that lies ahead was written under a wrong clock, and says nothing of when a night is due.
bool IsAhead(long time, long now);
long UnlessAhead(long time, long now);  // 0 for such a time.

// The first night that is due after one ended at `covered`; nothing without a schedule.
std::optional<long> NextDue(const Timetable& timetable, long covered);

// The config's timetable. Unless the stored one has the same schedules, it applies from `now`.
Timetable TimetableOf(const Config& config, long now);

void Store(const Timetable& timetable, const std::filesystem::path& results);

// By the suite's name.
std::vector<Timetable> StoredTimetables(const std::filesystem::path& results);

}  // namespace nightbench
