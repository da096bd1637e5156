// The life of a finding: raised, kept open, fixed or accepted.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include "harness/findings/ledger.h"
#include "tests/harness/simulated_nights.h"

namespace nightbench {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

TEST_F(Nights, HalfAPercentANightIsDriftWithinTenNights) {
  rows = 20;
  machine.behaviour = [](int revision, const Case&) {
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
  machine.behaviour = [](int revision, const Case&) {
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
  EXPECT_THAT(history.NeededBuilds("nightly", 1), Contains(good));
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

TEST_F(Nights, ARowWithTwoLevelsEndsAsOneUnstableNote) {
  rows = 1;
  in_place = true;
  Latencies({1, 0.85, 1.03, 0.84, 1.02, 1.02, 0.85, 1.03});
  for (int night = 0; night < 3; ++night) Run(night);
  EXPECT_THAT(Kinds(Run(3)), Contains("unstable"));
  for (int night = 4; night < 8; ++night) EXPECT_EQ(ExitStatusOf(Run(night)), ExitStatus::kClean);
  EXPECT_THAT(history.Findings(State::kOpen), Contains(Field(&Finding::kind, Kind::kUnstable)));
}

TEST_F(Nights, ASpikeHidesNoLaterStep) {
  rows = 1;
  in_place = true;
  Latencies({1, 1, 1, 1, 1, 1.6, 1, 1, 1, 1, 1.13});
  for (int night = 0; night < 10; ++night) Run(night);
  EXPECT_THAT(Kinds(Run(10)), ElementsAre("regression"));
  EXPECT_THAT(Kinds(Run(11)), ElementsAre("old regression"));
}

TEST_F(Nights, AStepToTheLevelOfEarlierSpikesIsALossOnceItLasts) {
  rows = 1;
  in_place = true;
  Latencies({1, 1, 1.13, 1, 1, 1.13});
  for (int night = 0; night < 5; ++night) Run(night);
  EXPECT_THAT(Kinds(Run(5)), ElementsAre("unstable"));
  Run(6);
  EXPECT_THAT(Kinds(Run(7)), Contains("regression"));
  EXPECT_THAT(Kinds(Run(8)), Contains("old regression"));
}

TEST_F(Nights, NoiseClosesNoLoss) {
  rows = 1;
  in_place = true;
  machine.behaviour = [](int revision, const Case&) {
    return Behaviour{.memory_mb = revision > 0 ? 135.0 : 100.0, .noise = revision > 1 ? 0.4 : 0.01};
  };
  Run(0);
  ASSERT_THAT(Kinds(Run(1)), ElementsAre("memory"));
  for (int night = 2; night < 12; ++night) EXPECT_THAT(Kinds(Run(night)), Contains("old memory"));
}

TEST_F(Nights, ARemovedCaseIsMissingAndItsRegressionIsNotFixed) {
  machine.behaviour = [](int revision, const Case& subject) {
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

TEST_F(Nights, AFailureIsOutOfTheGeomeanAndCountsUntilExpectedOrAccepted) {
  machine.behaviour = [](int revision, const Case& subject) {
    return Behaviour{.latency_s = revision < 3 ? 0.5 : 0.6,
                     .crashes = Number(subject) == 0 && revision % 3 != 0};
  };
  Run(0);
  const Outcome broken = Run(1);
  EXPECT_THAT(Kinds(broken), ElementsAre("failure"));
  EXPECT_FALSE(broken.rows[0][Metric::kLatency]);
  EXPECT_EQ(GeomeanOf(broken.rows, Metric::kLatency)->rows, 2);
  EXPECT_EQ(ExitStatusOf(Run(1)), ExitStatus::kFindings);
  AcceptFinding(history, "F1", "known");
  EXPECT_EQ(ExitStatusOf(Run(2), /*count_older_findings=*/true), ExitStatus::kClean);

  // Once mended, it is compared with the last build that ran it, so other changes lie between.
  const Outcome mended = Run(3);
  EXPECT_THAT(Kinds(mended), ElementsAre("regression", "regression", "fixed"));
  EXPECT_EQ(Headline(mended.rows[0])->verdict, Verdict::kSlower);
  EXPECT_THAT(Kinds(Run(4)), Contains("failure"));
  expected.emplace_back().model = "0";
  EXPECT_EQ(ExitStatusOf(Run(5)), ExitStatus::kClean);
  expected[0].status = Status::kFailAccuracy;
  EXPECT_EQ(ExitStatusOf(Run(5)), ExitStatus::kFindings);
}

}  // namespace
}  // namespace nightbench
