// What a night concludes about its rows, and how often it is right.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "harness/report/pages/render.h"
#include "harness/report/pages/view.h"
#include "harness/statistics/summary.h"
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
  EXPECT_THAT(outcome.findings[0].summary, HasSubstr("something that no snapshot holds"));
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
  for (size_t i = 0; i < outcome.findings.size(); ++i) {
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

TEST_F(Nights, ARowWhoseWorkersScatterIsNoLossOfUnknownCause) {
  rows = 1;
  machine.behaviour = [](int, const Case&) { return Behaviour{.noise = 0.2}; };
  int alarms = 0;
  for (batch = 1; batch <= 50; ++batch) {
    Run(0);
    alarms += VerdictOf(Run(batch % 2).rows[0]) == Verdict::kSlower;
  }
  EXPECT_LE(alarms, 1);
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

TEST_F(Nights, ASaturatedHostIsCalledBusy) {
  const auto page = [&](int revision) {
    return Render("report.html", ViewOf(Run(revision), history));
  };
  EXPECT_THAT(page(0), testing::HasSubstr("No host trouble"));
  machine.behaviour = [](int, const Case&) { return Behaviour{.preempted = 1, .most_delay = 4}; };
  EXPECT_THAT(page(0), testing::HasSubstr("<h2>The host was busy"));
  EXPECT_THAT(Run(1).rows[0].notes, testing::Contains(kBusyHostNote));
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

TEST_F(Nights, TicksOfStealTimeAddNoNoiseToShorterCalls) {
  rows = 20;
  machine.steal_tick_s = 0.01;
  machine.behaviour = [](int, const Case&) {
    return Behaviour{.latency_s = 0.1, .preempted = 1, .most_delay = 0.02, .by_a_guest = true};
  };
  Run(0);
  const Outcome outcome = Run(1);
  std::vector<double> ratios;
  for (const auto& [series, pair] : history.Pairs(*outcome.night))
    ratios.push_back(LogRatio(pair, Metric::kLatency).value());
  EXPECT_LT(Deviation(ratios), 0.015);
}

TEST_F(Nights, AWorkerThatSuffersFromStartingSecondRaisesNothingAndHidesNothing) {
  rows = 10;
  Run(0);
  machine.second_start_factor = 1.08;
  Run(1);
  int findings = 0;
  for (int night = 2; night < 40; ++night) {
    const std::vector<std::string> kinds = Kinds(Run(night));
    findings += kinds.size() - std::ranges::count(kinds, "host");
  }
  EXPECT_EQ(findings, 0);
  machine.behaviour = [](int revision, const Case&) {
    return Behaviour{.latency_s = revision < 40 ? 0.5 : 0.52};
  };
  for (const Row& row : Run(40).rows) EXPECT_EQ(VerdictOf(row), Verdict::kSlower);
}

TEST_F(Nights, OnePercentIsCaughtOnRequestWithRoundsOrPairsAsTheNoiseCallsFor) {
  rows = 20;
  resolution = 1;
  // Even rows scatter between workers, and odd ones between calls.
  machine.behaviour = [](int revision, const Case& subject) {
    const bool is_even = Number(subject) % 2 == 0;
    return Behaviour{.latency_s = revision < 2 ? 0.01 : 0.0101,
                     .noise = is_even ? 0.006 : 0,
                     .call_noise = is_even ? 0 : 0.08};
  };
  Run(0);
  EXPECT_EQ(ExitStatusOf(Run(1)), ExitStatus::kClean);
  const Outcome outcome = Run(2);
  EXPECT_GE(std::ranges::count(outcome.rows, Verdict::kSlower,
                               [](const Row& row) { return VerdictOf(row); }),
            19);
  const auto calls_in_a_pair = [&](int row) {
    return *outcome.rows[row].calls / outcome.rows[row].pairs;
  };
  EXPECT_LE(calls_in_a_pair(0), 40);
  EXPECT_GE(calls_in_a_pair(1), 100);
}

TEST_F(Nights, ARowThatMovesFarAloneIsALossThoughNothingKnownChanged) {
  for (const int count : {1, 4}) {
    rows = batch = count;
    double factor = 1;
    machine.behaviour = [&](int, const Case& subject) {
      return Behaviour{.latency_s = Number(subject) == 0 ? 0.5 * factor : 0.5};
    };
    Run(0);
    factor = 2;
    const Outcome outcome = Run(count - 1);
    ASSERT_THAT(Kinds(outcome), ElementsAre("regression"));
    EXPECT_THAT(outcome.findings[0].summary, HasSubstr("with no known cause"));
    EXPECT_EQ(VerdictOf(outcome.rows[0]), Verdict::kSlower);
    EXPECT_FALSE(Headline(outcome.rows[0])->paired);
    EXPECT_THAT(Kinds(Run(count - 1)), ElementsAre("old regression"));
    factor = 1;
    EXPECT_THAT(Kinds(Run(count - 1)), Contains("fixed"));
  }
}

TEST_F(Nights, ABuildThatCannotRunAgainIsComparedUnpaired) {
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

TEST_F(Nights, OnlyOtherBatchesAndHostsAreNotComparable) {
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
  EXPECT_THAT(Kinds(Run(2)), ElementsAre("regression"));
  machine.host = "two";
  machine.host_factor = 2;
  EXPECT_THAT(not_comparable(2), ElementsAre("host", "old regression"));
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
