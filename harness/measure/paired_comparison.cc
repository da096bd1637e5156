#include "harness/measure/paired_comparison.h"

#include <algorithm>
#include <cmath>

#include "harness/statistics/summary.h"

namespace nightbench {
namespace {

std::vector<double> RatiosOf(Metric metric, const PairSeries& screen, const PairSeries& confirm) {
  std::vector<double> ratios = screen.LogRatios(metric);
  std::ranges::copy(confirm.LogRatios(metric), std::back_inserter(ratios));
  return ratios;
}

}  // namespace

PairedComparison::PairedComparison(const MeasureContext& context, const Task& task, Side& old_side,
                                   Side& new_side, bool cold)
    : screen(context, task, "screen", &old_side, new_side, cold),
      confirm(context, task, "confirm", &old_side, new_side, cold),
      task_(task) {}

Bands PairedComparison::BandsOf(Metric metric) const {
  return BandsFor(metric, Figure(screen.kept().front().a, metric).value(), task_.resolution);
}

int PairedComparison::CheapestMultiple(Stage stage, double error_level) const {
  const auto metric = std::ranges::find_if(metrics_, [&](Metric watched) {
    const auto standing =
        Stand(watched, stage == Stage::kScreen ? std::nullopt : std::optional(error_level));
    return IsLatency(watched) && standing && standing->next == stage;
  });
  if (metric == metrics_.end() || screen.kept().size() < 2) return 1;
  std::vector<const Pair*> pairs;
  for (const PairSeries* series : {&screen, &confirm}) {
    for (const Pair& pair : series->kept()) pairs.push_back(&pair);
  }
  const Bands bands = BandsOf(*metric);
  const Estimate so_far =
      EstimateChange(RatiosOf(*metric, screen, confirm), kScreenErrorLevel, bands.min_deviation);
  const double least_change =
      std::max(task_.resolution / 100, std::abs(so_far.mean) - so_far.half_width);
  // Screening must fit the interval within one band; confirming must lift it clear of the other.
  const double margin = stage == Stage::kScreen ? bands.same : least_change - bands.change;
  return CheapestEffort(NoiseOf(pairs), bands, margin, error_level).length;
}

// In either side: the host's own stalls also take more calls to see through.
bool PairedComparison::HasStalls() const {
  const auto stalls = [](const Sample& sample) {
    return SlowestTenthMs(sample) > 2 * TypicalCallMs(sample);
  };
  const size_t with_stalls = std::ranges::count_if(
      screen.kept(), [&](const Pair& pair) { return stalls(pair.a) || stalls(pair.b); });
  return 3 * with_stalls > screen.kept().size();
}

void PairedComparison::Extend(Stage stage, double error_level) {
  // Over the screening pairs, a stall in one call of twenty then shows 99 times in 100.
  constexpr int kCallsForATail = 16;
  constexpr double kMostTimes = 4;
  constexpr double kMostTimesWithStalls = 10;
  PairLength length;
  if (metrics_.contains(Metric::kTail)) {
    length = {.wanted_calls = kCallsForATail, .most_times = kMostTimes};
    if (HasStalls())
      length = {.wanted_calls = kLengthForStalls.wanted_calls, .most_times = kMostTimesWithStalls};
    const auto tail = stage == Stage::kConfirm ? Stand(Metric::kTail, error_level) : std::nullopt;
    if (tail && tail->next == Stage::kConfirm) length = kLengthForStalls;
    length.least_calls = (task_.calls + kScreenPairs - 1) / kScreenPairs;
  }
  length.multiple = CheapestMultiple(stage, error_level);
  (stage == Stage::kScreen ? screen : confirm).Extend(length);
}

std::optional<Standing> PairedComparison::Stand(Metric metric,
                                                std::optional<double> error_level) const {
  // It is estimated on the screening pairs alone, so it cannot flatter the fresh ones.
  const double order_effect = screen.OrderEffect(metric);
  Evidence evidence{screen.LogRatios(metric, order_effect), {}};
  if (error_level) evidence.confirm = confirm.LogRatios(metric, order_effect);
  const size_t pairs = screen.kept().size() + (error_level ? confirm.kept().size() : 0);
  if (evidence.screen.empty() || evidence.screen.size() + evidence.confirm.size() < pairs) {
    return std::nullopt;
  }
  const double level = error_level.value_or(kNightErrorLevel);
  const auto base = InfoOf(metric).adds_to;
  if (!base) return Judge(evidence, BandsOf(metric), level);
  const std::vector<double> explained =
      error_level ? RatiosOf(*base, screen, confirm) : screen.LogRatios(*base);
  return JudgeForLosses(evidence, BandsOf(metric), level, Mean(explained));
}

bool PairedComparison::AnyNeeds(Stage stage, std::optional<double> error_level) const {
  return std::ranges::any_of(metrics_, [&](Metric metric) {
    const auto standing = Stand(metric, error_level);
    return standing && standing->next == stage;
  });
}

bool PairedComparison::NeedsScreening() const {
  return screen.kept().empty() ||
         (AnyNeeds(Stage::kScreen, std::nullopt) && !AnyNeeds(Stage::kConfirm, std::nullopt));
}

int PairedComparison::UnconfirmedCount() const {
  if (!AnyNeeds(Stage::kConfirm, std::nullopt)) return 0;
  return std::ranges::count_if(metrics_, [&](Metric metric) {
    const auto standing = Stand(metric, std::nullopt);
    return standing && standing->judgement.verdict == Verdict::kInconclusive &&
           (!InfoOf(metric).adds_to || standing->next == Stage::kConfirm);
  });
}

double PairedComparison::LargestChange() const {
  double most = 0;
  for (Metric metric : metrics_) {
    const auto standing = Stand(metric, std::nullopt);
    if (!standing || standing->next != Stage::kConfirm) continue;
    most = std::max(most, std::abs(standing->judgement.estimate.mean) / BandsOf(metric).change);
  }
  return most;
}

bool PairedComparison::NeedsConfirming(double error_level) const {
  return AnyNeeds(Stage::kConfirm, error_level);
}

bool PairedComparison::IsLargeLoss() const {
  constexpr int kMostPairs = 16;
  if (screen.kept().empty() || screen.kept().size() + confirm.kept().size() >= kMostPairs)
    return false;
  return std::ranges::any_of(metrics_, [&](Metric metric) {
    const std::vector<double> ratios = RatiosOf(metric, screen, confirm);
    if (ratios.empty()) return false;
    const double large = LargeLoss(BandsOf(metric));
    return Median(ratios) > large && std::ranges::min(ratios) > large / 2;
  });
}

std::optional<Change> PairedComparison::Result(Metric metric, double error_level) const {
  const auto standing = Stand(metric, error_level);
  if (!standing) return std::nullopt;
  const auto median = [&](Sample Pair::* side) {
    std::vector<double> figures = screen.WorkerFigures(side, metric);
    std::ranges::copy(confirm.WorkerFigures(side, metric), std::back_inserter(figures));
    return Median(figures);
  };
  Change change;
  change.old_value = median(&Pair::a);
  change.new_value = median(&Pair::b);
  change.paired = true;
  Apply(metric, standing->judgement, change);
  if (metric != Metric::kCompile && InfoOf(metric).is_time)
    change.calls = screen.CallsOfEachSide() + confirm.CallsOfEachSide();
  // With fewer, a stall in one call of twenty would be missed more than once in twenty.
  constexpr int kCallsToClearATail = 60;
  if (metric == Metric::kTail && change.verdict == Verdict::kUnchanged &&
      change.calls < kCallsToClearATail)
    change.verdict = Verdict::kInconclusive;
  return change;
}

}  // namespace nightbench
