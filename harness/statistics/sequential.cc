#include "harness/statistics/sequential.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <utility>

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

double HalfWidth(int samples, double error_level) {
  constexpr double kMixtureWidth = 4;  // Tightest where an effect is about two deviations.
  const double spread = samples * kMixtureWidth;
  const double k = std::pow((1 + spread) / (error_level * error_level), 1.0 / samples);
  const double rho = (1 - 1 / k) * (1 + spread) / spread;
  if (samples == 0 || rho >= 1) return std::numeric_limits<double>::infinity();
  return std::sqrt((samples - 1.0) / samples * rho / (1 - rho));
}

Estimate EstimateChange(std::span<const double> samples, double error_level, double min_deviation) {
  const int count = samples.size();
  const double deviation = std::max(Deviation(samples), min_deviation);
  const double width = HalfWidth(count, error_level);
  return {count > 0 ? Mean(samples) : 0, std::isinf(width) ? width : deviation * width, count};
}

double LargeLoss(const Bands& bands) { return std::log1p(2 * bands.same); }

Standing Judge(const Evidence& evidence, const Bands& bands, double error_level) {
  std::vector<double> all = evidence.screen;
  all.insert(all.end(), evidence.confirm.begin(), evidence.confirm.end());
  const size_t screened = evidence.screen.size();
  const size_t most_pairs = bands.most_pairs;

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
    return {open, evidence.confirm.size() < most_pairs ? Stage::kConfirm : Stage::kDone};
  }
  if (screened < kScreenPairs) {
    // No number of further pairs would clear what is this far out.
    const bool hopeless = screened >= 2 && std::ranges::min(all) > LargeLoss(bands);
    return {open, hopeless ? Stage::kConfirm : Stage::kScreen};
  }
  if (std::abs(estimate.mean) > std::log1p(bands.change)) return {open, Stage::kConfirm};
  return {open, screened < most_pairs ? Stage::kScreen : Stage::kDone};
}

Standing JudgeForLosses(const Evidence& evidence, const Bands& bands, double error_level,
                        double explained) {
  constexpr double kSuspect = 1.5;  // Times the least change.
  constexpr double kSuspectErrors = 0.9;
  constexpr int kFiguresAtOneLevel = 8;
  Standing standing = Judge(evidence, bands, error_level);
  if (standing.judgement.verdict != Verdict::kInconclusive) return standing;
  std::vector<double> all = evidence.screen;
  all.insert(all.end(), evidence.confirm.begin(), evidence.confirm.end());
  const double excess = Mean(all) - std::max(0.0, explained);
  const size_t fresh = evidence.confirm.size();
  if (fresh == 0 && all.size() < kScreenPairs) return {standing.judgement, Stage::kScreen};
  // Even a standard error above what the fresh pairs show, it would count as unchanged.
  const bool has_faded = fresh >= 2 && Mean(evidence.confirm) + Deviation(all) / std::sqrt(fresh) <
                                           std::max(0.0, explained) + std::log1p(bands.same);
  // A single stall on a quiet host is just one standard error, and is worth a look.
  const double least = std::max(std::log1p((fresh == 0 ? kSuspect : 1) * bands.change),
                                kSuspectErrors * Deviation(all) / std::sqrt(all.size()));
  if (excess > least && !has_faded && std::cmp_less(fresh, bands.most_pairs))
    return {standing.judgement, Stage::kConfirm};
  // What gets no fresh pairs may be plain without them, though it was one of many figures.
  const Judgement pooled = Decide(all, bands, error_level / kFiguresAtOneLevel);
  return {Moved(pooled.verdict) ? pooled : standing.judgement, Stage::kDone};
}

double StartOrderEffect(std::span<const double> new_second, std::span<const double> new_first) {
  constexpr double kErrors = 5;
  if (std::min(new_second.size(), new_first.size()) < kScreenPairs / 2) return 0;
  const double gap = Mean(new_second) - Mean(new_first);
  const double error = std::hypot(Deviation(new_second) / std::sqrt(new_second.size()),
                                  Deviation(new_first) / std::sqrt(new_first.size()));
  return std::abs(gap) > kErrors * error ? gap / 2 : 0;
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
