#include "harness/measure/paired_comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "harness/base/hash.h"
#include "harness/measure/pairing.h"
#include "harness/statistics/summary.h"

namespace nightbench {

PairSeries::PairSeries(const MeasureContext& context, const Task& task, const std::string& purpose,
                       Side* a, Side& b, bool cold)
    : context_(context),
      task_(task),
      a_(a),
      b_(b),
      cold_(cold),
      name_(fmt::format("{}{} {} {} {}", purpose, cold ? "-cold" : "", b.launch().subject.backend,
                        a ? a->build().id : "-", b.build().id)) {
  for (Pair& pair : context.history.Pairs(context.night, Key(task.subject), name_)) {
    Admit(std::move(pair));
  }
}

void PairSeries::Extend() {
  const std::string key = Key(task_.subject);
  const uint64_t seed = std::stoull(
      HashText(fmt::format("{} {} {} {}", context_.night.number, key, name_, taken_)), nullptr, 16);
  Pair pair = cold_ ? CompilePair(*a_, b_, seed)
                    : TimePair(context_.machine, a_, b_, task_.pair_s, seed, context_.rounds);
  context_.history.Add(context_.night, key, name_, pair);
  Admit(std::move(pair));
}

void PairSeries::Admit(Pair pair) {
  constexpr int kMaxDropped = 3;
  ++taken_;
  if (pair.disturbed && ++disturbed_ <= kMaxDropped && !b_.launch().placement.oversubscribed)
    return;
  kept_.push_back(std::move(pair));
}

std::vector<double> PairSeries::LogRatios(Metric metric) const {
  std::vector<double> ratios;
  for (const Pair& pair : kept_) {
    if (const auto ratio = LogRatio(pair, metric)) ratios.push_back(*ratio);
  }
  return ratios;
}

std::vector<double> PairSeries::WorkerFigures(Sample Pair::* side, Metric metric) const {
  std::vector<double> figures;
  for (const Pair& pair : kept_) {
    if (const auto figure = Figure(pair.*side, metric)) figures.push_back(*figure);
  }
  return figures;
}

std::optional<double> PairSeries::MedianFigure(Sample Pair::* side, Metric metric) const {
  const std::vector<double> figures = WorkerFigures(side, metric);
  return figures.empty() ? std::nullopt : std::optional(Median(figures));
}

PairSeries::Ratio PairSeries::Speedup() const {
  const std::vector<double> ratios = LogRatios(Metric::kLatency);
  const auto [mean, half_width, pairs] =
      EstimateChange(ratios, kScreenErrorLevel, BandsFor(Metric::kSpeedup, 1).min_deviation);
  if (!std::isfinite(std::exp(half_width - mean))) return {std::exp(-Median(ratios)), std::nullopt};
  return {std::exp(-mean), {{std::exp(-mean - half_width), std::exp(-mean + half_width)}}};
}

PairedComparison::PairedComparison(const MeasureContext& context, const Task& task, Side& old_side,
                                   Side& new_side, bool cold)
    : screen(context, task, "screen", &old_side, new_side, cold),
      confirm(context, task, "confirm", &old_side, new_side, cold) {}

Bands PairedComparison::BandsOf(Metric metric) const {
  return BandsFor(metric, Figure(screen.kept().front().a, metric).value());
}

std::optional<Standing> PairedComparison::Stand(Metric metric,
                                                std::optional<double> error_level) const {
  Evidence evidence{screen.LogRatios(metric), {}};
  if (error_level) evidence.confirm = confirm.LogRatios(metric);
  const size_t pairs = screen.kept().size() + (error_level ? confirm.kept().size() : 0);
  if (evidence.screen.empty() || evidence.screen.size() + evidence.confirm.size() < pairs) {
    return std::nullopt;
  }
  return Judge(evidence, BandsOf(metric), error_level.value_or(kNightErrorLevel));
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
    return standing && standing->judgement.verdict == Verdict::kInconclusive;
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
    std::vector<double> ratios = screen.LogRatios(metric);
    std::ranges::copy(confirm.LogRatios(metric), std::back_inserter(ratios));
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
  return change;
}

}  // namespace nightbench
