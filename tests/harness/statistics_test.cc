#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/records/metric.h"
#include "harness/statistics/change_points.h"
#include "harness/statistics/sequential.h"
#include "harness/statistics/summary.h"
#include "harness/statistics/unpaired.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

const Bands kLatency = BandsFor(Metric::kLatency, 1);

std::vector<double> Gaussian(size_t count, double deviation, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal(0, deviation);
  std::vector<double> values(count);
  for (double& value : values) value = normal(random);
  return values;
}

TEST(Interval, HasThePublishedWidths) {
  for (const auto& [count, width] : {std::pair(6, 1.93), {10, 1.26}, {20, 0.81}, {40, 0.56}}) {
    const std::vector<double> samples = Gaussian(count, 1, 1);
    EXPECT_NEAR(EstimateChange(samples, 0.05, 0).half_width / Deviation(samples), width, 0.005);
  }
  EXPECT_TRUE(std::isinf(EstimateChange(Gaussian(3, 1, 1), 0.05, 0).half_width));
  EXPECT_GT(EstimateChange(std::vector(6, 0.0), 0.05, 0.002).half_width, 0.003);
}

TEST(Interval, HoldsHoweverOftenItIsLookedAt) {
  int ever_wrong = 0;
  for (unsigned trial = 0; trial < 1000; ++trial) {
    const std::vector<double> samples = Gaussian(kLatency.most_pairs, 1, trial);
    bool wrong = false;
    for (size_t count = 1; count <= samples.size(); ++count) {
      const Estimate estimate = EstimateChange(std::span(samples).first(count), 0.05, 0);
      wrong |= std::abs(estimate.mean) > estimate.half_width;
    }
    ever_wrong += wrong;
  }
  EXPECT_LE(ever_wrong, 50);
}

TEST(Judge, CallsAChangeOnlyOnFreshPairsAndSizesItFromThem) {
  Evidence evidence{std::vector(6, 0.5), {}};
  EXPECT_EQ(Judge(evidence, kLatency, 0.01).next, Stage::kConfirm);
  evidence.confirm.assign(6, 0.08);
  const Judgement slower = Judge(evidence, kLatency, 0.01).judgement;
  EXPECT_EQ(slower.verdict, Verdict::kSlower);
  EXPECT_DOUBLE_EQ(slower.estimate.mean, 0.08);
  evidence.confirm.assign(6, 0);
  EXPECT_EQ(Judge(evidence, kLatency, 0.01).judgement.verdict, Verdict::kUnchanged);
}

TEST(Judge, SeesLessOnANoisierHost) {
  EXPECT_LT(SmallestVisibleChange(Gaussian(200, 0.01, 1), kLatency, 0.01), 0.03);
  EXPECT_GT(SmallestVisibleChange(Gaussian(200, 0.05, 1), kLatency, 0.01), 0.04);
}

TEST(Unpaired, FlagsOnlyWhatIsWellAboveTheRowsNoise) {
  const auto verdict = [](double value, double noise) {
    return JudgeUnpaired(std::log(value / 100), noise, kLatency).verdict;
  };
  EXPECT_EQ(verdict(102, 0), Verdict::kUnchanged);
  EXPECT_EQ(verdict(103.1, 0), Verdict::kInconclusive);
  EXPECT_EQ(verdict(108, 0.01), Verdict::kSlower);
  EXPECT_EQ(verdict(108, 0.03), Verdict::kInconclusive);
  EXPECT_EQ(verdict(80, 0.03), Verdict::kFaster);
  EXPECT_FALSE(JumpsBackAndForth(std::array{0.2, 0.0, -0.2}));
  EXPECT_FALSE(JumpsBackAndForth(std::array{0.2, 0.2, 0.2}));
  EXPECT_TRUE(JumpsBackAndForth(std::array{-0.15, 0.21, -0.18}));
}

Trend TrendOf(const std::function<double(size_t)>& level) {
  std::vector<double> history = Gaussian(90, 0.005, 1);
  for (size_t i = 0; i < history.size(); ++i) history[i] = level(i) * std::exp(history[i]);
  return FindTrend(history);
}

TEST(Trend, TellsStepsFromASlopeAndFromNoise) {
  EXPECT_THAT(TrendOf([](size_t i) { return i < 30 ? 1 : (i < 70 ? 1.04 : 0.9); }).steps,
              ElementsAre(30, 70));
  const Trend slope = TrendOf([](size_t i) { return std::pow(1.005, i); });
  EXPECT_THAT(slope.steps, testing::IsEmpty());
  EXPECT_NEAR(slope.slope, 0.005, 0.0002);
  EXPECT_TRUE(TrendOf([](size_t) { return 1; }).flat());
  EXPECT_TRUE(TrendOf([](size_t i) { return i == 40 ? 9 : 1; }).flat());
  const std::vector<double> coin = Gaussian(90, 1, 2);
  EXPECT_TRUE(TrendOf([&](size_t i) { return coin[i] > 0.2 ? 30 : 1; }).flat());
}

std::vector<std::vector<std::string>> Records(const fs::path& file) {
  std::vector<std::vector<std::string>> records;
  const std::string text = ReadFile(file);
  for (std::string_view line : Words(text)) {
    const std::vector<std::string_view> fields = Split(line, ',');
    records.emplace_back(fields.begin(), fields.end());
  }
  records.erase(records.begin());
  return records;
}

TEST(Trend, FindsTheLabelledChangesOfRealHistories) {
  const fs::path folder = NIGHTBENCH_SOURCE_DIR "/../shared/data/histories";
  if (!fs::exists(folder)) GTEST_SKIP() << folder << " is absent";
  const auto trend = [&](const std::string& name) {
    std::multimap<long, double> by_time;
    for (const auto& record : Records(folder / (name + ".csv"))) {
      by_time.emplace(std::stol(record[0]), std::stod(record[1]));
    }
    std::vector<double> history;
    history.reserve(by_time.size());
    for (const auto& [time, value] : by_time) history.push_back(value);
    return FindTrend(history);
  };
  int found = 0;
  for (const auto& label : Records(folder / "labels.csv")) {
    const std::vector<size_t> steps = trend(label[0]).steps;
    fmt::print("{} at {}: found {}\n", label[0], label[2], steps);
    found += std::ranges::any_of(
        steps, [&](long step) { return std::abs(step - std::stol(label[2])) <= 1; });
  }
  EXPECT_GE(found, 4);
  EXPECT_TRUE(trend("runs5").flat());
}

}  // namespace
}  // namespace nightbench
