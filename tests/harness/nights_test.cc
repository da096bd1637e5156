// Whole nights, with the real measuring, history and findings, on simulated workers and clocks.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <spdlog/spdlog.h>

#include "harness/findings/ledger.h"
#include "harness/night/night.h"
#include "harness/records/json.h"
#include "tests/harness/simulated_lab.h"

namespace nightbench {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

// The kind of each finding, marked if it is from an earlier night.
std::vector<std::string> Kinds(const Outcome& outcome) {
  std::vector<std::string> kinds;
  kinds.reserve(outcome.findings.size());
  for (const Finding& finding : outcome.findings) {
    kinds.push_back((finding.is_new ? "" : "old ") + Name(finding.kind));
  }
  return kinds;
}

int Number(const Case& subject) { return std::stoi(subject.model); }

class Nights : public testing::Test {
 protected:
  Nights() { spdlog::set_level(spdlog::level::err); }

  Suite SuiteAt(int revision) const {
    Program program;
    program.revision = std::to_string(revision);
    program.command = {"worker"};
    Suite suite{};
    suite.name = "nightly";
    suite.expected_failures = expected;
    for (int i = 0; i < rows; ++i) {
      Job& job = suite.jobs.emplace_back();
      job.task.subject.model = std::to_string(i);
      job.task.subject.batch = batch;
      job.task.budget_s = budget_s;
      job.build = MakeBuild(program);
      if (!with_baseline) continue;
      job.task.baseline = "eager";
      job.baseline = job.build;
    }
    return suite;
  }

  Outcome Run(int revision, const NightOptions& options = {}) {
    if (in_place) lab.upgraded_in_place = std::exchange(revision, 0);
    const Suite suite = SuiteAt(revision);
    const Night night = OpenNight(lab, history, suite);
    MeasureNight(lab, history, night, suite, options);
    return ConcludeNight(history, night, suite);
  }

  // Each revision's latency, as a factor, in every row and backend.
  void Latencies(const std::vector<double>& factors) {
    lab.behaviour = [=](int revision, const Case&) {
      return Behaviour{.latency_s =
                           0.5 * factors.at(std::min<size_t>(revision, factors.size() - 1))};
    };
  }

  SimulatedLab lab;
  History history;
  int rows = 3;
  int batch = 1;
  double budget_s = 1e4;
  bool with_baseline = false;
  bool in_place = false;
  std::vector<ExpectedFailure> expected;
};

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
  lab.behaviour = [](int revision, const Case& subject) {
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
  lab.host_factor = 1.15;
  const Outcome changed_build = Run(1);
  EXPECT_THAT(Kinds(changed_build), ElementsAre("host"));
  EXPECT_EQ(ExitStatusOf(changed_build), ExitStatus::kClean);
  EXPECT_THAT(Kinds(Run(2)), IsEmpty());
  lab.host_factor *= 1.15;
  EXPECT_THAT(Kinds(Run(2)), ElementsAre("host"));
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
  lab.host_factor = 1 / 1.15;
  EXPECT_THAT(Kinds(Run(1)), ElementsAre("host", "regression"));
}

TEST_F(Nights, HalfAPercentANightIsDriftWithinTenNights) {
  rows = 20;
  lab.behaviour = [](int revision, const Case&) {
    return Behaviour{.latency_s = 0.5 * std::pow(1.005, revision)};
  };
  std::set<std::string> drifted;
  for (int night = 0; night < 10; ++night) {
    for (const Finding& finding : Run(night).findings) {
      ASSERT_EQ(finding.kind, Kind::kDrift);
      for (const Item& item : finding.items) drifted.insert(item.key);
    }
    fmt::print("night {}: {} of 20 rows have drifted\n", night + 1, drifted.size());
  }
  EXPECT_EQ(drifted.size(), 20);
}

TEST_F(Nights, TheAnchorFollowsAnImprovementSoThatLosingItSlowlyIsDrift) {
  rows = 1;
  lab.behaviour = [](int revision, const Case&) {
    return Behaviour{.latency_s = revision == 0 ? 0.5 : 0.4 * std::pow(1.005, revision)};
  };
  Run(0);
  EXPECT_THAT(Kinds(Run(1)), ElementsAre("improvement"));
  for (int night = 2; night < 11; ++night) Run(night);
  const std::vector<Finding> open = history.Findings(State::kOpen);
  ASSERT_THAT(open, ElementsAre(Field(&Finding::kind, Kind::kDrift)));
  EXPECT_EQ(history.FindBuild(open[0].items[0].change.against.build)->program.revision, "1");
}

TEST_F(Nights, ARegressionStaysOpenUntilItIsFixed) {
  Latencies({1, 1.03, 1.03, 1.03, 1.03, 1.03, 1.03, 1.03, 1.03, 1});
  const std::string good = Run(0).rows[0].build;
  ASSERT_THAT(Kinds(Run(1)), ElementsAre("regression"));
  for (int revision : {1, 2, 3, 4, 5, 6, 7, 8, 8}) {
    const Outcome outcome = Run(revision);
    ASSERT_THAT(Kinds(outcome), ElementsAre("old regression"));
    EXPECT_THAT(outcome.findings[0].items, Each(Field(&Item::fixed, false)));
    EXPECT_EQ(ExitStatusOf(outcome), ExitStatus::kClean);
    EXPECT_EQ(ExitStatusOf(outcome, /*count_older_findings=*/true), ExitStatus::kFindings);
  }
  EXPECT_THAT(history.NeededBuilds(1), Contains(good));
  EXPECT_THAT(Kinds(Run(9)), ElementsAre("fixed"));
  EXPECT_EQ(history.FindFinding("F1")->state, State::kFixed);
  EXPECT_THAT(Kinds(Run(10)), IsEmpty());
}

TEST_F(Nights, AFurtherLossIsNewAndHalfAFixIsNoFix) {
  Latencies({1, 1.08, 1.2, 1.08});
  Run(0);
  Run(1);
  EXPECT_THAT(Kinds(Run(2)), ElementsAre("regression", "old regression"));
  EXPECT_THAT(Kinds(Run(3)), ElementsAre("fixed", "old regression"));
}

TEST_F(Nights, AnAcceptedRegressionNeverComesBackAsDrift) {
  Latencies({1, 1.08});
  Run(0);
  Run(1);
  EXPECT_EQ(AcceptFinding(history, "F1", "safety").reason, "safety");
  EXPECT_THROW(AcceptFinding(history, "F1", "again"), UsageError);
  for (int night = 2; night < 12; ++night) ASSERT_THAT(Kinds(Run(night)), IsEmpty());
}

TEST_F(Nights, AcceptingInTheMiddleOfANightHoldsToo) {
  rows = 1;
  Latencies({1, 1.08});
  Run(0);
  Run(1);
  Run(2, {.on_row = [&](const Row&) { AcceptFinding(history, "F1", "safety"); }});
  for (int night = 3; night < 12; ++night) ASSERT_THAT(Kinds(Run(night)), IsEmpty());
}

TEST_F(Nights, APlainLossIsConfirmedWhateverTheBudget) {
  Latencies({1, 1.08});
  budget_s = 1;
  Run(0);
  const Outcome outcome = Run(1);
  ASSERT_THAT(Kinds(outcome), ElementsAre("regression"));
  EXPECT_EQ(outcome.findings[0].items.size(), rows);
}

TEST_F(Nights, ALossThatRanOutOfTimeIsCaughtThoughTheBuildThenRests) {
  Latencies({1, 1.04});
  Run(0);
  budget_s = 30;
  EXPECT_THAT(Kinds(Run(1)), IsEmpty());
  EXPECT_THAT(Kinds(Run(1)), IsEmpty());
  budget_s = 1e4;
  EXPECT_THAT(Kinds(Run(1)), ElementsAre("drift"));
}

TEST_F(Nights, EachMetricHasAVerdictOfItsOwn) {
  rows = 4;
  with_baseline = true;
  lab.behaviour = [](int revision, const Case& subject) {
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
  for (size_t i = 0; i < kJudgedMetrics.size(); ++i) {
    ASSERT_THAT(outcome.findings[i].items, ElementsAre(Field(&Item::metric, kJudgedMetrics[i])));
    EXPECT_TRUE(outcome.findings[i].items[0].change.paired);
  }
  EXPECT_NEAR(*Headline(outcome.rows[0])->change, 14, 0.3);
}

TEST_F(Nights, AnUnchangedBuildGetsOnePairAndANoisyRowGetsTheTime) {
  lab.behaviour = [](int, const Case& subject) {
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
  lab.behaviour = [](int revision, const Case&) {
    return Behaviour{.latency_s = revision == 0 ? 0.01 : 0.0103, .preempted = 0.6};
  };
  Run(0);
  for (const Row& row : Run(1).rows) {
    EXPECT_EQ(Headline(row)->verdict, Verdict::kSlower);
    EXPECT_NEAR(*row.latency_ms, 10.3, 0.1);
  }
}

TEST_F(Nights, SoAreRoundsThatTheHypervisorCutInto) {
  lab.behaviour = [](int, const Case&) {
    return Behaviour{.latency_s = 0.01, .preempted = 0.6, .by_a_guest = true};
  };
  Run(0);
  for (const Row& row : Run(1).rows) EXPECT_NEAR(*row.latency_ms, 10, 0.1);
}

TEST_F(Nights, WhatWasStolenFromASlowCallIsTakenOffIt) {
  lab.behaviour = [](int, const Case&) {
    return Behaviour{.latency_s = 2, .preempted = 1, .most_delay = 0.2, .by_a_guest = true};
  };
  Run(0);
  for (const Row& row : Run(1).rows) {
    EXPECT_NEAR(*row.latency_ms, 2000, 20);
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
  lab.host_factor = 1.15;
  EXPECT_THAT(Kinds(Run(1)), ElementsAre("host"));
  for (int night = 2; night < 12; ++night) ASSERT_THAT(Kinds(Run(night)), IsEmpty());
}

TEST_F(Nights, ARowWithTwoLevelsEndsAsOneUnstableNote) {
  rows = 1;
  in_place = true;
  Latencies({1, 0.85, 1.03, 0.84, 1.02, 1.02, 0.85, 1.03});
  for (int night = 0; night < 3; ++night) Run(night);
  EXPECT_THAT(Kinds(Run(3)), ElementsAre("unstable"));
  for (int night = 4; night < 8; ++night)
    EXPECT_THAT(Kinds(Run(night)), ElementsAre("old unstable"));
}

TEST_F(Nights, ARemovedCaseIsMissingAndItsRegressionIsNotFixed) {
  lab.behaviour = [](int revision, const Case& subject) {
    return Behaviour{.latency_s = revision > 0 && Number(subject) == 2 ? 0.6 : 0.5};
  };
  Run(0);
  Run(1);
  rows = 2;
  EXPECT_THAT(Kinds(Run(2)), ElementsAre("missing", "old regression"));
  EXPECT_THAT(Kinds(Run(3)), ElementsAre("old regression", "old missing"));
  rows = 3;
  EXPECT_THAT(Kinds(Run(4)), ElementsAre("old regression"));
}

TEST_F(Nights, OtherBatchesWorkloadsAndHostsAreNotComparable) {
  lab.behaviour = [](int revision, const Case& subject) {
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
  lab.host = "two";
  lab.host_factor = 2;
  EXPECT_THAT(not_comparable(2), ElementsAre("host"));
}

TEST_F(Nights, AFailureIsOutOfTheGeomeanAndCountsUntilExpectedOrAccepted) {
  lab.behaviour = [](int revision, const Case& subject) {
    return Behaviour{.latency_s = revision < 3 ? 0.5 : 0.6,
                     .crashes = Number(subject) == 0 && revision % 3 != 0};
  };
  Run(0);
  const Outcome broken = Run(1);
  EXPECT_THAT(Kinds(broken), ElementsAre("failure"));
  EXPECT_FALSE(broken.rows[0].latency_ms);
  EXPECT_EQ(GeomeanOf(broken.rows, Metric::kLatency)->rows, 2);
  EXPECT_EQ(ExitStatusOf(Run(1)), ExitStatus::kFindings);
  AcceptFinding(history, "F1", "known");
  EXPECT_EQ(ExitStatusOf(Run(2), /*count_older_findings=*/true), ExitStatus::kClean);

  // Once mended, it is compared with the last build that ran it.
  const Outcome mended = Run(3);
  EXPECT_THAT(Kinds(mended), ElementsAre("regression", "fixed"));
  EXPECT_EQ(Headline(mended.rows[0])->verdict, Verdict::kSlower);
  EXPECT_THAT(Kinds(Run(4)), Contains("failure"));
  expected.emplace_back().model = "0";
  EXPECT_EQ(ExitStatusOf(Run(5)), ExitStatus::kClean);
  expected[0].status = Status::kFailAccuracy;
  EXPECT_EQ(ExitStatusOf(Run(5)), ExitStatus::kFindings);
}

TEST_F(Nights, AnOldBuildThatCrashesFailsNoRow) {
  Run(0);
  lab.behaviour = [](int revision, const Case&) { return Behaviour{.crashes = revision == 0}; };
  const Row row = Run(1).rows[0];
  EXPECT_EQ(row.status, Status::kPass);
  EXPECT_FALSE(Headline(row)->paired);
  EXPECT_THAT(row.notes, Contains(HasSubstr("it crashed")));

  // Also when it fails only once it is being confirmed against.
  int old_loads = 0;
  lab.behaviour = [&](int revision, const Case& subject) {
    return Behaviour{.latency_s = 0.5 * revision,
                     .crashes = revision == 1 && Number(subject) == 0 && ++old_loads > 8};
  };
  const Row late = Run(2).rows[0];
  EXPECT_FALSE(Headline(late)->paired);
  EXPECT_EQ(Headline(late)->verdict, Verdict::kSlower);
}

TEST_F(Nights, TightMemoryAndThrottlingAreSaid) {
  Latencies({1, 1.08});
  lab.free_memory_mb = 800;
  Run(0);
  lab.throttled = true;
  const Row row = Run(1).rows[0];
  EXPECT_EQ(lab.most_alive, 1);
  EXPECT_EQ(Headline(row)->verdict, Verdict::kSlower);
  EXPECT_THAT(row.notes, ElementsAre(HasSubstr("6 were dropped"), HasSubstr("ran in turn")));
}

TEST_F(Nights, ADeadlineSkipsRowsThatThenGoFirstAndAreNoBaseline) {
  rows = 12;
  Latencies({1, 1.08});
  Run(0);
  int finished = 0;
  const Outcome cut = Run(1, {.deadline = lab.Now() + 1e6, .on_row = [&](const Row&) {
                                if (++finished == 8) lab.Wait(1e6);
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
  lab.on_load = [&] {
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
  EXPECT_THAT(history.Prune(1, {}), ElementsAre(Field(&Night::id, first.id)));
  EXPECT_TRUE(history.Pairs(first).empty());
  EXPECT_FALSE(history.Pairs(second).empty());
  EXPECT_EQ(history.Rows(first).size(), 3);
}

}  // namespace
}  // namespace nightbench
