// What a night concludes about its rows, and how often it is right.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include "tests/harness/simulated_nights.h"

namespace nightbench {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(Nights, AtMostOneUnchangedNightInAHundredRaisesAnAlarm) {
  rows = 100;
  Run(0);
  int alarms = 0;
  int pairs = 0;
  for (int night = 1; night <= 100; ++night) {
    const Outcome outcome = Run(night);
    alarms += ExitStatusOf(outcome) != ExitStatus::kClean;
    for (const Row& row : outcome.rows) {
      ASSERT_TRUE(Headline(row)->paired);
      ASSERT_GE(Headline(row)->pairs, 6);
      pairs += row.pairs;
    }
  }
  fmt::print("{} false nights in 100, {:.1f} pairs a row\n", alarms, pairs / 1e4);
  EXPECT_LE(alarms, 1);
}

TEST_F(Nights, NineteenInTwentySlowdownsOfThreePercentAreCaught) {
  rows = 100;
  // Each night slows another tenth of the rows.
  machine.behaviour = [](int revision, const Case& subject) {
    return Behaviour{.latency_s = Number(subject) % 10 < revision ? 0.515 : 0.5};
  };
  Run(0);
  int caught = 0;
  for (int night = 1; night <= 10; ++night) {
    for (const Row& row : Run(night).rows) {
      if (Headline(row)->verdict != Verdict::kSlower) continue;
      EXPECT_EQ(Number(row.executed) % 10, night - 1);
      ++caught;
    }
  }
  fmt::print("{} of 100 caught\n", caught);
  EXPECT_GE(caught, 95);
}

TEST_F(Nights, ASlowHostIsOneFindingAndNoRegression) {
  rows = 43;
  with_baseline = true;
  Run(0);
  machine.host_factor = 1.15;
  const Outcome changed_build = Run(1);
  EXPECT_THAT(Kinds(changed_build), ElementsAre("host"));
  EXPECT_EQ(ExitStatusOf(changed_build), ExitStatus::kClean);
  EXPECT_THAT(Kinds(Run(2)), IsEmpty());
  machine.host_factor *= 1.15;
  EXPECT_THAT(Kinds(Run(2)), ElementsAre("host"));
}

TEST_F(Nights, AUsersBackendThatSlowsAloneIsNotSimplyBlamedOnTheHost) {
  backend = "mine";
  Run(0);
  Latencies({1.5});
  const Outcome outcome = Run(0);
  ASSERT_THAT(Kinds(outcome), ElementsAre("host"));
  EXPECT_THAT(outcome.findings[0].summary, HasSubstr("code that the fingerprint misses"));
}

TEST_F(Nights, ASlowBuildIsOneRegressionThoughItsSpeedupIsFlat) {
  rows = 43;
  with_baseline = true;
  Latencies({1, 1.15});
  Run(0);
  const Outcome outcome = Run(1);
  ASSERT_THAT(Kinds(outcome), ElementsAre("regression"));
  EXPECT_EQ(Models(outcome.findings[0]).size(), 43);
  EXPECT_EQ(outcome.findings[0].items.size(), 2 * 43);
  EXPECT_THAT(outcome.findings[0].explanation.differences, Contains("revision: 0 -> 1"));
  EXPECT_NEAR(GeomeanOf(outcome.rows, Metric::kLatency)->change, 0.15, 0.005);
  EXPECT_NEAR(GeomeanOf(outcome.rows, Metric::kSpeedup)->change, 0, 0.01);
  EXPECT_EQ(ExitStatusOf(outcome), ExitStatus::kFindings);
}

TEST_F(Nights, AFasterHostDoesNotHideASlowerBuild) {
  Latencies({1, 1.15});
  Run(0);
  machine.host_factor = 1 / 1.15;
  EXPECT_THAT(Kinds(Run(1)), ElementsAre("host", "regression"));
}

TEST_F(Nights, EachMetricHasAVerdictOfItsOwn) {
  rows = 4;
  with_baseline = true;
  machine.behaviour = [](int revision, const Case& subject) {
    Behaviour does;
    if (revision == 0) return does;
    if (Number(subject) == 0 && subject.backend == "compiled") does.latency_s *= 15;
    if (Number(subject) == 1 && subject.backend == "eager") does.latency_s *= 1.08;
    if (Number(subject) == 2) does.compile_s *= 2.3;
    if (Number(subject) == 3) does.memory_mb *= 1.1;
    return does;
  };
  Run(0);
  const Outcome outcome = Run(1);
  ASSERT_THAT(Kinds(outcome), ElementsAre("regression", "regression", "compile_time", "memory"));
  for (size_t i = 0; i < JudgedMetrics().size(); ++i) {
    ASSERT_THAT(outcome.findings[i].items, ElementsAre(Field(&Item::metric, JudgedMetrics()[i])));
    EXPECT_TRUE(outcome.findings[i].items[0].change.paired);
  }
  EXPECT_NEAR(*Headline(outcome.rows[0])->change, 14, 0.3);
}

TEST_F(Nights, AnUnchangedBuildGetsOnePairAndANoisyRowGetsTheTime) {
  machine.behaviour = [](int, const Case& subject) {
    return Behaviour{.noise = Number(subject) == 0 ? 0.2 : 0.005};
  };
  Run(0);
  const Outcome changed = Run(1);
  EXPECT_EQ(Headline(changed.rows[0])->verdict, Verdict::kInconclusive);
  EXPECT_GE(changed.rows[0].pairs, 40);
  EXPECT_LE(changed.rows[1].pairs, 12);
  EXPECT_THAT(Kinds(changed), Contains("unstable"));
  EXPECT_EQ(ExitStatusOf(changed), ExitStatus::kClean);

  const Row same = Run(1).rows[1];
  EXPECT_EQ(Headline(same)->pairs, 1);
  EXPECT_EQ(Headline(same)->verdict, Verdict::kUnchanged);
  EXPECT_THAT(same.notes, Contains("the build did not change"));

  budget_s = 60;
  const Row hurried = Run(2).rows[0];
  EXPECT_EQ(Headline(hurried)->verdict, Verdict::kInconclusive);
  EXPECT_LT(hurried.elapsed_s, 2 * budget_s);  // Noise can look like a plain loss for a few pairs.
}

TEST_F(Nights, RoundsThatAnotherProcessCutIntoAreSetAside) {
  machine.behaviour = [](int revision, const Case&) {
    return Behaviour{.latency_s = revision == 0 ? 0.01 : 0.0103, .preempted = 0.6};
  };
  Run(0);
  for (const Row& row : Run(1).rows) {
    EXPECT_EQ(Headline(row)->verdict, Verdict::kSlower);
    EXPECT_NEAR(*row[Metric::kLatency], 10.3, 0.1);
  }
}

TEST_F(Nights, SoAreRoundsThatTheHypervisorCutInto) {
  machine.behaviour = [](int, const Case&) {
    return Behaviour{.latency_s = 0.01, .preempted = 0.6, .by_a_guest = true};
  };
  Run(0);
  for (const Row& row : Run(1).rows) EXPECT_NEAR(*row[Metric::kLatency], 10, 0.1);
}

TEST_F(Nights, WhatWasStolenFromASlowCallIsTakenOffIt) {
  machine.behaviour = [](int, const Case&) {
    return Behaviour{.latency_s = 2, .preempted = 1, .most_delay = 0.2, .by_a_guest = true};
  };
  Run(0);
  for (const Row& row : Run(1).rows) {
    EXPECT_NEAR(*row[Metric::kLatency], 2000, 20);
    EXPECT_EQ(Headline(row)->verdict, Verdict::kUnchanged);
  }
}

TEST_F(Nights, AnUpgradeInPlaceIsComparedUnpaired) {
  in_place = true;
  Latencies({1, 1, 1.08, 1.08, 1});
  Run(0);
  const Outcome quiet = Run(1);
  EXPECT_FALSE(Headline(quiet.rows[0])->paired);
  EXPECT_THAT(Kinds(quiet), IsEmpty());
  const Outcome slower = Run(2);
  ASSERT_THAT(Kinds(slower), ElementsAre("regression"));
  EXPECT_THAT(slower.findings[0].summary, HasSubstr("in 3 rows (unpaired)"));
  EXPECT_THAT(Kinds(Run(3)), ElementsAre("old regression"));
  EXPECT_THAT(Kinds(Run(4)), ElementsAre("fixed"));
}

TEST_F(Nights, WithoutAnOldBuildTheProbesTellTheHostFromTheCode) {
  in_place = true;
  Latencies({1});
  Run(0);
  machine.host_factor = 1.15;
  EXPECT_THAT(Kinds(Run(1)), ElementsAre("host"));
  for (int night = 2; night < 12; ++night) ASSERT_THAT(Kinds(Run(night)), IsEmpty());
}

TEST_F(Nights, OtherBatchesWorkloadsAndHostsAreNotComparable) {
  machine.behaviour = [](int revision, const Case& subject) {
    return Behaviour{.latency_s = 0.5 * *subject.batch * (revision > 1 ? 2 : 1),
                     .workload = revision > 1 ? "larger" : "seeded"};
  };
  const auto not_comparable = [&](int revision) {
    const Outcome outcome = Run(revision);
    for (const Row& row : outcome.rows) EXPECT_EQ(Headline(row)->verdict, Verdict::kNotComparable);
    EXPECT_FALSE(GeomeanOf(outcome.rows, Metric::kLatency));
    return Kinds(outcome);
  };
  Run(0);
  batch = 2;
  EXPECT_THAT(not_comparable(1), IsEmpty());
  EXPECT_THAT(not_comparable(2), IsEmpty());
  machine.host = "two";
  machine.host_factor = 2;
  EXPECT_THAT(not_comparable(2), ElementsAre("host"));
}

TEST_F(Nights, AnOldBuildThatCrashesFailsNoRow) {
  Run(0);
  machine.behaviour = [](int revision, const Case&) { return Behaviour{.crashes = revision == 0}; };
  const Row row = Run(1).rows[0];
  EXPECT_EQ(row.status, Status::kPass);
  EXPECT_FALSE(Headline(row)->paired);
  EXPECT_THAT(row.notes, Contains(HasSubstr("it crashed")));

  // Also when it fails only once it is being confirmed against.
  int old_loads = 0;
  machine.behaviour = [&](int revision, const Case& subject) {
    return Behaviour{.latency_s = 0.5 * revision,
                     .crashes = revision == 1 && Number(subject) == 0 && ++old_loads > 8};
  };
  const Row late = Run(2).rows[0];
  EXPECT_FALSE(Headline(late)->paired);
  EXPECT_EQ(Headline(late)->verdict, Verdict::kSlower);
}

TEST_F(Nights, TightMemoryAndThrottlingAreSaid) {
  Latencies({1, 1.08});
  machine.free_memory_mb = 800;
  Run(0);
  machine.throttled = true;
  const Row row = Run(1).rows[0];
  EXPECT_EQ(machine.most_alive, 1);
  EXPECT_EQ(Headline(row)->verdict, Verdict::kSlower);
  EXPECT_THAT(row.notes, ElementsAre(HasSubstr("6 were dropped"), HasSubstr("ran in turn")));
}

}  // namespace
}  // namespace nightbench
