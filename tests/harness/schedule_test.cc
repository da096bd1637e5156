#include "harness/config/schedule.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <ctime>

#include "harness/base/clock.h"
#include "harness/base/error.h"
#include "tests/harness/system_support.h"

namespace nightbench {
namespace {

using testing::ElementsAre;

// Rules in the variable itself, so that the tests need no time-zone files.
constexpr const char* kBerlin = "CET-1CEST,M3.5.0,M10.5.0/3";
constexpr const char* kSantiago = "CLT4CLST,M9.1.6/24,M4.1.6/24";  // Changes at midnight.

std::vector<std::string> NextThree(const char* zone, const char* schedule, const char* after_utc) {
  const ScopedVariable variable("TZ", zone);
  std::tm start = {};
  strptime(after_utc, "%F %R", &start);
  std::vector<std::string> times;
  for (long time = timegm(&start); times.size() < 3;) {
    times.push_back(FormatTime(time = Schedule(schedule).NextAfter(time)));
  }
  return times;
}

TEST(Schedule, RunsOnceOnTheNightThatSkipsItsHour) {
  EXPECT_THAT(NextThree(kBerlin, "02:30", "2027-03-26 12:00"),
              ElementsAre("2027-03-27 02:30:00 CET", "2027-03-28 03:30:00 CEST",
                          "2027-03-29 02:30:00 CEST"));
  EXPECT_THAT(NextThree(kSantiago, "0:00", "2027-09-03 12:00"),
              ElementsAre("2027-09-04 00:00:00 CLT", "2027-09-05 01:00:00 CLST",
                          "2027-09-06 00:00:00 CLST"));
}

TEST(Schedule, RunsOnceOnTheNightThatRepeatsItsHour) {
  EXPECT_THAT(NextThree(kBerlin, "02:30", "2027-10-29 12:00"),
              ElementsAre("2027-10-30 02:30:00 CEST", "2027-10-31 02:30:00 CEST",
                          "2027-11-01 02:30:00 CET"));
}

TEST(Schedule, KeepsToItsDaysOrInterval) {
  EXPECT_THAT(
      NextThree(kBerlin, " Saturday-Sun, WED 00:15", "2027-01-01 23:15"),
      ElementsAre("2027-01-03 00:15:00 CET", "2027-01-06 00:15:00 CET", "2027-01-09 00:15:00 CET"));
  EXPECT_THAT(
      NextThree("UTC0", "every 6 hours", "2027-01-01 07:10"),
      ElementsAre("2027-01-01 12:00:00 UTC", "2027-01-01 18:00:00 UTC", "2027-01-02 00:00:00 UTC"));
}

TEST(Schedule, RefusesWhatItCannotRead) {
  for (const char* bad : {"", "24:00", "2:3", "2:30 pm", "30 2 * * *", "sat", "s 04:00", "every 0s",
                          "every 5", "every 1 month", "every 99999999999h"}) {
    EXPECT_THROW(Schedule{bad}, UsageError) << bad;
  }
}

TEST(Schedule, DailyRunsAre23To25HoursApart) {
  const ScopedVariable variable("TZ", kBerlin);
  EXPECT_TRUE(rc::check([] {
    const int minute = *rc::gen::resize(100, rc::gen::inRange(0, 24 * 60));
    const Schedule schedule(fmt::format("{}:{:02}", minute / 60, minute % 60));
    long time = schedule.NextAfter(*rc::gen::inRange(1'700'000'000L, 2'500'000'000L));
    for (int day = 0; day < 366; ++day) {
      const long before = std::exchange(time, schedule.NextAfter(time));
      RC_ASSERT(std::abs(time - before - 24 * 3600) <= 3600);
    }
  }));
}

}  // namespace
}  // namespace nightbench
