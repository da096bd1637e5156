#include "harness/unattended/health.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/base/clock.h"
#include "harness/history/history.h"
#include "harness/host/lock.h"
#include "harness/night/results.h"
#include "harness/night/sound_history.h"

namespace nightbench {
namespace {

constexpr long kDay = 24L * 3600;

void AddSuite(const History& history, const Timetable& timetable, long now, Health& health) {
  SuiteHealth& suite = health.suites.emplace_back();
  suite.suite = timetable.suite;
  for (Night& last : history.LastNights(1, suite.suite)) suite.last = std::move(last);
  if (suite.last && suite.last->state == NightState::kIncomplete) {
    health.problems.push_back(
        fmt::format("night {} of {} has missing rows", suite.last->id, suite.suite));
  } else if (suite.last && suite.last->state != NightState::kComplete && !health.night) {
    health.problems.push_back(
        fmt::format("night {} of {} did not finish", suite.last->id, suite.suite));
  }

  const Night finished = history.LastFinishedNight(suite.suite).value_or(Night());
  if (IsAhead(finished.finished, now) && finished.host.fingerprint != kImportedHost) {
    health.problems.push_back(
        fmt::format("night {} of {} is dated in the future; the clock is wrong, or was",
                    finished.id, suite.suite));
    suite.next = NextDue(timetable, now);
    return;
  }
  suite.next = NextDue(timetable, finished.finished);
  if (!suite.next) return;
  // A night that is running, or waiting its turn, has until the one after it is due.
  const long limit = health.night ? *NextDue(timetable, *suite.next) : *suite.next;
  suite.overdue = now > limit + timetable.overdue_after_s;
  if (suite.overdue) {
    health.problems.push_back(
        fmt::format("{} is overdue since {}", suite.suite, FormatTime(*suite.next)));
  }
}

// Where nothing has a schedule, some night is expected every day.
void ExpectDailyNights(const History& history, const std::vector<Timetable>& timetables, long now,
                       Health& health) {
  double limit = 0;
  for (const Timetable& timetable : timetables) {
    const auto last = history.LastFinishedNight(timetable.suite);
    if (!last && !health.night) continue;
    limit = std::max(limit, (last ? last->finished : timetable.since) + timetable.overdue_after_s +
                                (health.night ? 2 * kDay : kDay));
  }
  if (now <= limit) return;
  for (SuiteHealth& suite : health.suites) suite.overdue = true;
  health.problems.emplace_back("a night is overdue: none has finished in the last day");
}

}  // namespace

Health ReadHealth(const std::filesystem::path& results, const std::vector<Timetable>& timetables,
                  long now) {
  const History history = HistoryIn(results);
  Health health;
  health.night = Lock::Holder(NightLockPath(results));
  health.measuring = Lock::Holder(HostLockPath());
  health.findings = history.Findings(State::kOpen);
  for (const Timetable& timetable : timetables) AddSuite(history, timetable, now, health);
  if (timetables.empty()) {
    health.problems.push_back("no night has run in " + results.string());
  } else if (std::ranges::none_of(
                 health.suites, [](const SuiteHealth& suite) { return suite.next.has_value(); })) {
    ExpectDailyNights(history, timetables, now, health);
  }
  return health;
}

}  // namespace nightbench
