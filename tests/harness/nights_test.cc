// A night's course: deadlines, resuming and pruning.

#include <gmock/gmock.h>
#include "tests/harness/simulated_nights.h"

namespace nightbench {
namespace {

using testing::ElementsAre;

TEST_F(Nights, ADeadlineSkipsRowsThatThenGoFirstAndAreNoBaseline) {
  rows = 12;
  Latencies({1, 1.08});
  Run(0);
  int finished = 0;
  const Outcome cut = Run(1, {.deadline = machine.Now() + 1e6, .on_row = [&](const Row&) {
                                if (++finished == 8) machine.Wait(1e6);
                              }});
  ASSERT_EQ(std::ranges::count(cut.rows, Status::kPass, &Row::status), 8);
  EXPECT_EQ(cut.rows.back().status, Status::kSkipped);
  EXPECT_EQ(cut.night->state, NightState::kIncomplete);
  EXPECT_EQ(ExitStatusOf(cut), ExitStatus::kUnfinished);

  std::string first;
  const Outcome next = Run(1, {.on_step = [&](const std::string& step) {
                             if (first.empty()) first = step;
                           }});
  EXPECT_THAT(first, testing::StartsWith("8 "));
  EXPECT_EQ(Headline(next.rows.back())->verdict, Verdict::kSlower);
}

TEST_F(Nights, AKilledNightResumesWithItsRowsAndPairs) {
  rows = 12;
  Latencies({1, 1.08});
  Run(0);
  int left = 0;
  machine.on_load = [&] {
    if (--left == 0) throw HarnessError("killed");
  };
  // No attempt lasts long enough for one group, unless it is given the pairs of those before.
  std::multiset<std::string> finished;
  std::optional<Outcome> outcome;
  for (int attempt = 0; !outcome; ++attempt) {
    ASSERT_LT(attempt, 40);
    left = 50;
    try {
      outcome = Run(1, {.on_row = [&](const Row& row) { finished.insert(row.key); }});
    } catch (const HarnessError&) {
      EXPECT_EQ(history.LastNights(1)[0].state, NightState::kRunning);
    }
  }
  EXPECT_EQ(finished.size(), 12);
  EXPECT_EQ(outcome->night->number, 2);
  EXPECT_THAT(Kinds(*outcome), ElementsAre("regression"));
}

TEST_F(Nights, AKilledNightIsAbandonedOnceItsBuildChangesAndIsNoBaseline) {
  in_place = true;
  Latencies({1, 1.2});
  Run(0);
  EXPECT_THROW(Run(1, {.on_row = [](const Row&) { throw HarnessError("killed"); }}), HarnessError);
  const Outcome outcome = Run(2);
  EXPECT_EQ(history.LastNights(2)[1].state, NightState::kAbandoned);
  for (const Row& row : outcome.rows) EXPECT_EQ(Headline(row)->verdict, Verdict::kSlower);
}

TEST_F(Nights, PruningDropsOldSamplesButNoRow) {
  const Night first = *Run(0).night;
  const Night second = *Run(1).night;
  EXPECT_THAT(history.Prune("nightly", 1, {}), ElementsAre(first.id));
  EXPECT_TRUE(history.Pairs(first).empty());
  EXPECT_FALSE(history.Pairs(second).empty());
  EXPECT_EQ(history.Rows(first).size(), 3);
}

}  // namespace
}  // namespace nightbench
