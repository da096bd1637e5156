#include "harness/statistics/sequential.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "harness/statistics/summary.h"

namespace nightbench {
namespace {

Judgement Decide(std::span<const double> samples, const Bands& bands, double error_level) {
  const Estimate estimate = EstimateChange(samples, error_level, bands.min_deviation);
  const double low = estimate.mean - estimate.half_width;
  const double high = estimate.mean + estimate.half_width;
  const double change = std::log1p(bands.change);
  const double same = std::log1p(bands.same);
  if (low > change) return {Verdict::kSlower, estimate};
  if (high < -change) return {Verdict::kFaster, estimate};
  if (low > -same && high < same) return {Verdict::kUnchanged, estimate};
  return {Verdict::kInconclusive, estimate};
}

}  // namespace

Estimate EstimateChange(std::span<const double> samples, double error_level, double min_deviation) {
  constexpr double kMixtureWidth = 4;  // Tightest where an effect is about two deviations.
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const int count = samples.size();
  if (count == 0) return {0, kInfinity, 0};
  const double spread = count * kMixtureWidth;
  const double k = std::pow((1 + spread) / (error_level * error_level), 1.0 / count);
  const double rho = (1 - 1 / k) * (1 + spread) / spread;
  if (rho >= 1) return {Mean(samples), kInfinity, count};
  const double deviation = std::max(Deviation(samples), min_deviation);
  return {Mean(samples), deviation * std::sqrt((count - 1.0) / count * rho / (1 - rho)), count};
}

double LargeLoss(const Bands& bands) { return std::log1p(2 * bands.same); }

Standing Judge(const Evidence& evidence, const Bands& bands, double error_level) {
  std::vector<double> all = evidence.screen;
  all.insert(all.end(), evidence.confirm.begin(), evidence.confirm.end());
  const size_t screened = evidence.screen.size();

  for (size_t count = std::min<size_t>(kScreenPairs, screened + 1); count <= all.size(); ++count) {
    if (count > screened) {
      const Judgement fresh =
          Decide(std::span(evidence.confirm).first(count - screened), bands, error_level);
      if (fresh.verdict != Verdict::kInconclusive) return {fresh, Stage::kDone};
    }
    if (count < kScreenPairs) continue;
    // Clearing a figure raises no alarm, so it may use every pair at the screening level.
    const Judgement pooled = Decide(std::span(all).first(count), bands, kScreenErrorLevel);
    if (pooled.verdict == Verdict::kUnchanged) return {pooled, Stage::kDone};
  }

  const Estimate estimate = EstimateChange(all, kScreenErrorLevel, bands.min_deviation);
  const Judgement open{Verdict::kInconclusive, estimate};
  if (!evidence.confirm.empty()) {
    return {open, evidence.confirm.size() < kMaxPairs ? Stage::kConfirm : Stage::kDone};
  }
  if (screened < kScreenPairs) {
    // No number of further pairs would clear what is this far out.
    const bool hopeless = screened >= 2 && std::ranges::min(all) > LargeLoss(bands);
    return {open, hopeless ? Stage::kConfirm : Stage::kScreen};
  }
  if (std::abs(estimate.mean) > std::log1p(bands.change)) return {open, Stage::kConfirm};
  return {open, screened < kMaxPairs ? Stage::kScreen : Stage::kDone};
}

double SmallestVisibleChange(std::span<const double> noise, const Bands& bands,
                             double error_level) {
  constexpr int kTrials = 200;
  constexpr double kStep = 1.05;
  const double centre = Mean(noise);
  std::seed_seq seed{noise.size()};
  std::mt19937 random(seed);
  const auto caught = [&](double change) {
    Evidence evidence;
    for (;;) {
      const Standing standing = Judge(evidence, bands, error_level);
      if (standing.next == Stage::kDone) return standing.judgement.verdict == Verdict::kSlower;
      (standing.next == Stage::kScreen ? evidence.screen : evidence.confirm)
          .push_back(std::log1p(change) + noise[random() % noise.size()] - centre);
    }
  };
  double change = bands.change;
  for (int misses = kTrials; misses > kTrials / 20;) {
    change *= kStep;
    misses = 0;
    for (int trial = 0; trial < kTrials && misses <= kTrials / 20; ++trial) {
      misses += !caught(change);
    }
  }
  return change;
}

}  // namespace nightbench
