// Searches on simulated workers, and over ready-made builds.

#include "harness/bisect/bisect.h"
#include <gmock/gmock.h>
#include <spdlog/spdlog.h>
#include <random>
#include "tests/harness/program.h"
#include "tests/harness/simulated_machine.h"

namespace nightbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Searches : public testing::Test {
 protected:
  Searches() { spdlog::set_level(spdlog::level::err); }

  // Each planted commit multiplies a figure from there on.
  void Plant(const std::map<int, double>& factors,
             double Behaviour::* figure = &Behaviour::latency_s) {
    machine.behaviour = [=, this](int revision, const Case&) {
      Behaviour does{.noise = noise, .crashes = crashing.contains(revision)};
      for (const auto& [commit, factor] : factors) does.*figure *= revision >= commit ? factor : 1;
      return does;
    };
  }

  Bisection Search(const Symptom& symptom = {Metric::kLatency, Verdict::kSlower},
                   History* journal = nullptr, double seconds = kNever) {
    BisectCandidates candidates;
    for (int i = 0; i < 64; ++i) candidates.commits.push_back({std::to_string(i), ""});
    std::set<size_t> built;
    candidates.is_built = [&](size_t index) { return built.contains(index); };
    candidates.make = [&](size_t index, Seconds) {
      if (broken.contains(index)) throw BuildFailure("it is broken");
      built.insert(index);
      Program program;
      program.revision = std::to_string(index);
      program.command = {"worker"};
      Job job;
      job.build = MakeBuild(program);
      return job;
    };
    History fresh;
    return Bisect({.machine = machine,
                   .history = journal ? *journal : fresh,
                   .night = Night(),
                   .deadline = machine.Now() + seconds},
                  candidates, {}, symptom);
  }

  static std::vector<int> Blamed(const Bisection& bisection) {
    std::vector<int> commits;
    commits.reserve(bisection.culprits.size());
    for (const Culprit& culprit : bisection.culprits)
      commits.push_back(std::stoi(culprit.revision));
    return commits;
  }

  int AnyCommit() { return 1 + static_cast<int>(random() % 63); }

  SimulatedMachine machine;
  double noise = 0.01;
  std::set<size_t> broken;
  std::set<int> crashing;
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): tests must repeat.
};

TEST_F(Searches, FindAFourPercentStepAmongBrokenCommits) {
  constexpr int kTrials = 100;
  int right = 0, builds = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const int culprit = AnyCommit();
    for (broken.clear(); broken.size() < 3;) {
      const int commit = AnyCommit();
      if (commit != 63 && commit != culprit && commit != culprit - 1) broken.insert(commit);
    }
    Plant({{culprit, 1.04}});
    const Bisection result = Search();
    right += Blamed(result) == std::vector{culprit};
    builds += result.builds;
  }
  EXPECT_GE(right, 98);
  EXPECT_LE(builds, 10 * kTrials);
}

TEST_F(Searches, NameBothOfTwoCulprits) {
  int right = 0;
  for (int trial = 0; trial < 40; ++trial) {
    const std::map<int, double> planted = {{AnyCommit(), 1.04},
                                           {AnyCommit(), trial % 2 ? 1.04 : 1.5}};
    Plant(planted);
    const std::vector<int> blamed = Blamed(Search());
    right += std::ranges::equal(blamed, planted, {}, {}, &std::pair<const int, double>::first);
  }
  EXPECT_GE(right, 38);
}

TEST_F(Searches, BuildOnlyTheEndsOfAChangeThatIsNotThere) {
  Plant({});
  for (int trial = 0; trial < 40; ++trial) {
    const Bisection result = Search();
    EXPECT_EQ(result.conclusion, Conclusion::kNotReproduced);
    EXPECT_EQ(result.builds, 2);
  }
  Plant({{20, 0.9}});
  EXPECT_EQ(Search().conclusion, Conclusion::kNotReproduced);
}

TEST_F(Searches, FollowSpeedupsCompileTimeAndMemory) {
  Plant({{20, 0.9}});
  EXPECT_THAT(Blamed(Search({Metric::kLatency})), ElementsAre(20));
  Plant({{1, 2.3}}, &Behaviour::compile_s);
  EXPECT_THAT(Blamed(Search({Metric::kCompile})), ElementsAre(1));
  Plant({{63, 1.2}}, &Behaviour::memory_mb);
  const Bisection result = Search({Metric::kMemory});
  ASSERT_THAT(Blamed(result), ElementsAre(63));
  EXPECT_NEAR(*result.culprits[0].effect->change, 0.2, 0.01);
}

TEST_F(Searches, NeverTakeACrashForAGoodRun) {
  crashing = {29, 30, 31, 32, 33};
  Plant({{10, 1.08}});
  const Bisection result = Search();
  EXPECT_THAT(Blamed(result), ElementsAre(10));
  EXPECT_THAT(result.skipped, testing::Contains("31: it crashed"));
}

TEST_F(Searches, ReportARangeWhereBrokenCommitsHideTheStep) {
  broken = {40, 41};
  Plant({{41, 1.08}});
  const Bisection result = Search();
  ASSERT_THAT(Blamed(result), ElementsAre(42));
  EXPECT_EQ(result.culprits[0].parent, "39");
  EXPECT_THAT(result.culprits[0].untestable, ElementsAre("40", "41"));
}

TEST_F(Searches, BlameNobodyForASlope) {
  std::map<int, double> slope;
  for (int commit = 1; commit < 64; ++commit) slope[commit] = 1.001;
  noise = 0.004;
  Plant(slope);
  const Bisection result = Search();
  EXPECT_THAT(result.culprits, IsEmpty());
  EXPECT_THAT(result.note, HasSubstr("steps too small"));
}

TEST_F(Searches, FindWhereAFailureBeginsOrEnds) {
  for (int commit = 23; commit < 64; ++commit) crashing.insert(commit);
  broken = {31};
  Plant({});
  Bisection result = Search({});
  ASSERT_THAT(Blamed(result), ElementsAre(23));
  EXPECT_EQ(result.culprits[0].failure, "begins fail_to_run: it crashed");

  crashing = {0, 1, 2};
  result = Search({Metric::kLatency});
  ASSERT_THAT(Blamed(result), ElementsAre(3));
  EXPECT_EQ(result.culprits[0].failure, "ends fail_to_run: it crashed");

  crashing.clear();
  EXPECT_EQ(Search({}).conclusion, Conclusion::kNotReproduced);
}

TEST_F(Searches, FindAFailureThatShowsOnlySometimes) {
  machine.behaviour = [&](int revision, const Case&) {
    return Behaviour{.crashes = revision >= 17 && random() % 3 == 0};
  };
  int right = 0;
  for (int trial = 0; trial < 10; ++trial) right += Blamed(Search({})) == std::vector{17};
  EXPECT_GE(right, 9);
}

TEST_F(Searches, GoOnFromWhereTimeRanOut) {
  Plant({{45, 1.08}});
  const Symptom slower = {Metric::kLatency, Verdict::kSlower};
  const double start = machine.Now();
  Search();
  const double whole_s = machine.Now() - start;

  History journal;
  const Bisection first = Search(slower, &journal, 0.7 * whole_s);
  EXPECT_EQ(first.conclusion, Conclusion::kUnfinished);
  EXPECT_THAT(first.note, HasSubstr("time ran out with the search between"));
  const Bisection second = Search(slower, &journal, 0.9 * whole_s);
  EXPECT_THAT(Blamed(second), ElementsAre(45));
  EXPECT_GT(second.pairs, first.pairs);
}

TEST_F(Commands, BisectTakesReadyMadeBuilds) {
  const Result result =
      Run("bisect convnet --config c.json --threads 1 --build FAKE_MS=500 "
          "--build FAKE_MS=501 --build FAKE_MS=550 --build FAKE_MS=551");
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.output, HasSubstr("suspected build FAKE_MS=550: latency +9.8%"));
}

}  // namespace
}  // namespace nightbench
