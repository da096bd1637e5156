#include "harness/measure/pair_series.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "harness/base/hash.h"
#include "harness/statistics/sequential.h"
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

void PairSeries::Extend(const PairLength& length) {
  const std::string key = Key(task_.subject);
  const auto seed = [&](int pair) {
    const std::string hash =
        HashText(fmt::format("{} {} {} {}", context_.night.number, key, name_, pair));
    return std::stoull(hash, nullptr, 16);
  };
  const bool b_starts_first = (seed(0) + kept_.size()) % 2 == 1;
  Pair pair = cold_
                  ? CompilePair(*a_, b_, b_starts_first)
                  : TimePair(context_.machine, a_, b_,
                             {task_.pair_s, seed(taken_), b_starts_first, context_.rounds, length});
  context_.history.Add(context_.night, key, name_, pair);
  Admit(std::move(pair));
}

void PairSeries::Admit(Pair pair) {
  constexpr int kMaxDropped = 3;
  ++taken_;
  if (pair.disturbed && ++disturbed_ <= kMaxDropped && !b_.launch().placement.oversubscribed)
    return;
  Figures& ratios = ratios_.emplace_back();
  for (Metric metric : JudgedMetrics()) ratios[metric] = LogRatio(pair, metric);
  kept_.push_back(std::move(pair));
}

std::vector<double> PairSeries::LogRatios(Metric metric, double order_effect) const {
  std::vector<double> ratios;
  for (size_t i = 0; i < kept_.size(); ++i) {
    if (const auto ratio = ratios_[i][metric])
      ratios.push_back(*ratio + (kept_[i].b_started_first ? order_effect : -order_effect));
  }
  return ratios;
}

double PairSeries::OrderEffect(Metric metric) const {
  std::vector<double> b_second, b_first;
  for (size_t i = 0; i < kept_.size(); ++i) {
    if (const auto ratio = ratios_[i][metric])
      (kept_[i].b_started_first ? b_first : b_second).push_back(*ratio);
  }
  return StartOrderEffect(b_second, b_first);
}

int PairSeries::CallsOfEachSide() const {
  size_t calls = 0;
  for (const Pair& pair : kept_) {
    for (const std::vector<double>& round : pair.b.rounds) calls += round.size();
  }
  return static_cast<int>(calls);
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

std::optional<double> PairSeries::FirstResultSeconds(Sample Pair::* side) const {
  std::vector<double> seconds;
  for (const Pair& pair : kept_) {
    if ((pair.*side).first_result_s) seconds.push_back(*(pair.*side).first_result_s);
  }
  return seconds.empty() ? (side == &Pair::a ? *a_ : b_).first_result_s() : Median(seconds);
}

PairSeries::Ratio PairSeries::Speedup() const {
  const std::vector<double> ratios = LogRatios(Metric::kLatency);
  const auto [mean, half_width, pairs] =
      EstimateChange(ratios, kScreenErrorLevel, BandsFor(Metric::kSpeedup, 1).min_deviation);
  if (!std::isfinite(std::exp(half_width - mean))) return {std::exp(-Median(ratios)), std::nullopt};
  return {std::exp(-mean), {{std::exp(-mean - half_width), std::exp(-mean + half_width)}}};
}

PairNoise NoiseOf(const std::vector<const Pair*>& pairs) {
  std::vector<double> ratios, variances, usual_variances, start_s, rounds_s;
  for (const Pair* pair : pairs) {
    ratios.push_back(TypicalLogRatio(*pair));
    usual_variances.push_back(variances.emplace_back(VarianceFromRounds(*pair)) * pair->length);
    start_s.push_back(pair->start_s);
    rounds_s.push_back(pair->rounds_s / pair->length);
  }
  const double deviation = Deviation(ratios);
  return {std::max(0.0, deviation * deviation - Mean(variances)), Mean(usual_variances),
          Mean(start_s), Mean(rounds_s)};
}

}  // namespace nightbench
