// Losses that the typical call does not show, and noise that looks like one.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/harness/program.h"
#include "tests/harness/simulated_nights.h"

namespace nightbench {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

// Three calls in a hundred take two to ten times as long, on both sides.
class SpikyNights : public Nights {
 protected:
  SpikyNights() {
    rows = 100;
    machine.spikes = 0.03;
    Plant([](Behaviour&) {});
  }

  // Each night changes another tenth of the rows.
  void Plant(const std::function<void(Behaviour&)>& change) {
    machine.behaviour = [=, this](int revision, const Case& subject) {
      Behaviour does{.latency_s = latency_s};
      if (Number(subject) % 10 < revision) change(does);
      return does;
    };
  }

  int Caught(Metric metric) {
    Run(0);
    int caught = 0;
    for (int night = 1; night <= 10; ++night) {
      for (const Row& row : Run(night).rows) {
        if (VerdictOf(row) != Verdict::kSlower) continue;
        EXPECT_EQ(Number(row.executed) % 10, night - 1);
        caught += row.metrics.at(metric).verdict == Verdict::kSlower;
      }
    }
    fmt::print("{} of 100 caught\n", caught);
    return caught;
  }

  double latency_s = 0.05;
};

TEST_F(SpikyNights, AtMostOneUnchangedNightInAHundredRaisesAnything) {
  Run(0);
  int alarms = 0, pairs = 0;
  for (int night = 1; night <= 100; ++night) {
    const Outcome outcome = Run(night);
    alarms += !outcome.findings.empty();
    for (const Finding& finding : outcome.findings)
      fmt::print("night {}: {}\n", night, finding.summary);
    for (const Row& row : outcome.rows) pairs += row.pairs;
    history.Prune("nightly", 1, {});
  }
  fmt::print("{} false nights in 100, {:.1f} pairs a row\n", alarms, pairs / 1e4);
  EXPECT_LE(alarms, 1);
  EXPECT_LE(pairs / 1e4, 12);  // Judging the latency alone takes 10.
}

TEST_F(SpikyNights, NineteenInTwentySlowdownsOfThreePercentAreCaught) {
  Plant([](Behaviour& does) { does.latency_s *= 1.03; });
  EXPECT_GE(Caught(Metric::kLatency), 95);
}

TEST_F(SpikyNights, SoAreStallsThatAddThirtyPercentToTheMean) {
  Plant([](Behaviour& does) { std::tie(does.stalls, does.stall_factor) = std::pair(0.05, 7); });
  EXPECT_GE(Caught(Metric::kTail), 95);
}

TEST_F(SpikyNights, SoAreRareLongStallsInShortCalls) {
  latency_s = 0.005;
  Plant([](Behaviour& does) { std::tie(does.stalls, does.stall_factor) = std::pair(0.02, 16); });
  EXPECT_GE(Caught(Metric::kTail), 95);
}

TEST_F(SpikyNights, SoAreStallsInSlowCallsOnAQuietHostGivenAHundredCalls) {
  latency_s = 0.5;
  calls = 100;
  machine.spikes = 0;
  Plant([](Behaviour& does) { std::tie(does.stalls, does.stall_factor) = std::pair(0.05, 7); });
  EXPECT_GE(Caught(Metric::kTail), 95);
}

TEST_F(Nights, AStallIsARegressionInTheTailUntilItIsFixed) {
  rows = 1;
  for (const Behaviour& stalling :
       {Behaviour{.latency_s = 0.002, .stalls = 0.05, .stall_factor = 30},
        Behaviour{.latency_s = 0.5, .stalls = 0.3, .stall_factor = 3},
        Behaviour{.latency_s = 0.01, .stall_factor = 1.9, .stall_period = 4},
        Behaviour{.latency_s = 0.01, .stall_factor = 1.9, .stall_period = 6}}) {
    ++batch;
    machine.behaviour = [&](int revision, const Case&) {
      return revision == 1 || revision == 2 ? stalling : Behaviour{.latency_s = stalling.latency_s};
    };
    Run(0);
    const Outcome outcome = Run(1);
    ASSERT_THAT(Kinds(outcome), ElementsAre("regression")) << batch;
    EXPECT_THAT(outcome.findings[0].items, Contains(Field(&Item::metric, Metric::kTail)));
    EXPECT_EQ(json(outcome.rows[0])["verdict"], "slower");
    EXPECT_THAT(Kinds(Run(2)), ElementsAre("old regression"));
    EXPECT_THAT(Kinds(Run(3)), ElementsAre("fixed"));
  }
}

TEST_F(Nights, SoIsAStallThatNothingKnownExplains) {
  rows = 1;
  Behaviour does{.latency_s = 0.002, .stall_factor = 100};
  machine.behaviour = [&](int, const Case&) { return does; };
  Run(0);
  does.stall_period = 15;
  const Outcome outcome = Run(0);
  ASSERT_THAT(Kinds(outcome), ElementsAre("regression"));
  EXPECT_THAT(outcome.findings[0].summary, HasSubstr("tail"));
  does.stall_period = 0;
  EXPECT_THAT(Kinds(Run(0)), ElementsAre("fixed"));
}

TEST_F(Nights, ATailOfFewCallsIsNotCalledUnchanged) {
  rows = 1;
  Latencies({10});
  Run(0);
  const Row few = Run(1).rows[0];
  EXPECT_EQ(few.metrics.at(Metric::kTail).verdict, Verdict::kInconclusive);
  EXPECT_LT(few.metrics.at(Metric::kTail).calls, 60);
  EXPECT_EQ(VerdictOf(few), Verdict::kUnchanged);
  calls = 100;
  EXPECT_EQ(Run(2).rows[0].metrics.at(Metric::kTail).verdict, Verdict::kUnchanged);
}

TEST_F(Nights, APercentileNeedsTenCallsBeyondIt) {
  rows = 1;
  machine.behaviour = [](int, const Case&) {
    return Behaviour{.latency_s = 0.5, .noise = 0, .stall_factor = 3, .stall_period = 20};
  };
  const Row few = Run(0).rows[0];
  EXPECT_FALSE(few.p90_ms);
  calls = 100;
  const Row more = Run(0).rows[0];
  EXPECT_NEAR(more.p90_ms.value(), 500, 16);
  EXPECT_FALSE(more.p99_ms);
  calls = 1000;
  const Row many = Run(0).rows[0];
  EXPECT_GE(many.calls, 1000);
  EXPECT_NEAR(many.p99_ms.value(), 1500, 50);
  EXPECT_NEAR(many.max_ms.value(), 1500, 50);
  EXPECT_NEAR(many.mean_ms.value(), 550, 20);
}

TEST_F(Nights, ASlowWarmUpIsNoLossAndHidesNone) {
  machine.behaviour = [](int revision, const Case& subject) {
    if (Number(subject) == 0)
      return Behaviour{.latency_s = 0.2, .cold_calls = 3 * revision, .cold_s = 0.4};
    const double latency_s = revision == 0 ? 0.2 : 0.26;
    if (Number(subject) == 1)
      return Behaviour{.latency_s = latency_s, .cold_calls = 5, .cold_s = 0.5};
    return Behaviour{.latency_s = latency_s / 100, .cold_calls = 100, .cold_s = 0.005};
  };
  Run(0);
  const Outcome outcome = Run(1);
  EXPECT_EQ(VerdictOf(outcome.rows[0]), Verdict::kUnchanged);
  EXPECT_NEAR(Headline(outcome.rows[1])->change.value(), 0.3, 0.03);
  EXPECT_NEAR(Headline(outcome.rows[2])->change.value(), 0.3, 0.03);
}

TEST_F(Commands, ALossInTheTailIsReproducedAndBisected) {
  Variable("FAKE_MS") = 2;
  config["cases"][0]["baseline"] = "none";
  Nightly();
  Variable("FAKE_STALLS") = 20;
  const Result night = Nightly();
  EXPECT_EQ(night.status, 1);
  EXPECT_EQ(night.Row()["metrics"]["latency"]["verdict"], "unchanged");
  EXPECT_EQ(night.Json()["findings"][0]["items"][0]["metric"], "tail");
  EXPECT_EQ(Run("report").status, 0);
  EXPECT_THAT(Run("repro F1").output, HasSubstr("F1 reproduces"));
  const json search =
      Run("bisect F1 --config c.json --json --build FAKE_STALLS=0 --build FAKE_STALLS=00 "
          "--build FAKE_STALLS=20 --build FAKE_STALLS=020")
          .Json();
  EXPECT_EQ(search["metric"], "tail");
  ASSERT_EQ(search["culprits"].size(), 1);
  EXPECT_EQ(search["culprits"][0]["revision"], "FAKE_STALLS=20");
}

TEST_F(Commands, WaitingForItsOwnThreadExcusesNoCall) {
  Variable("FAKE_MS") = 2;
  Variable("FAKE_HELPER") = 1;
  EXPECT_EQ(
      Run("run convnet --config c.json --threads 1 --against none --json").Json()["latency_ms"], 4);
}

TEST_F(Commands, AChildsMemoryCountsAndWhatItSharesCountsOnce) {
  Variable("FAKE_MB") = 100;
  config["cases"][0]["baseline"] = "none";
  const double alone = Nightly().Row()["peak_rss_mb"];
  Variable("FAKE_CHILD_MB") = 80;
  const Result night = Nightly();
  EXPECT_THAT(night.Kinds(), ElementsAre("memory"));
  EXPECT_NEAR(night.Row()["peak_rss_mb"], alone + 80, 10);
}

}  // namespace
}  // namespace nightbench
