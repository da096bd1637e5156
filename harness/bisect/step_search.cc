#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/base/text.h"
#include "harness/bisect/searches.h"
#include "harness/measure/pair_series.h"
#include "harness/records/json.h"
#include "harness/statistics/sequential.h"
#include "harness/statistics/summary.h"

namespace nightbench {
namespace {

constexpr double kErrorLevel = 0.01;
constexpr double kCertain = 0.99;
constexpr double kMostFromOnePair = 4;  // In log-likelihood, so that one spike cannot decide.
constexpr double kEnoughFromOneVisit = 5;
constexpr size_t kMostPairsInOneVisit = 12;

// A change of known size, as ln(new/old), and how pairs scatter about it.
struct Step {
  double size = 0;
  double noise = 0;

  // The log-likelihood that a build with these ratios already has the step.
  double Support(std::span<const double> ratios) const {
    double sum = 0;
    for (const double ratio : ratios) {
      sum += std::clamp(size * (ratio - size / 2) / (noise * noise), -kMostFromOnePair,
                        kMostFromOnePair);
    }
    return sum;
  }

  // How far the ratios lie from both levels; negative outside them.
  double Clearance(const std::vector<double>& ratios) const {
    const double share = Median(ratios) / size;
    return std::min(share, 1 - share) * std::abs(size);
  }

  bool LooksPartial(const std::vector<double>& ratios) const {
    return Clearance(ratios) > std::abs(size) / 4;
  }

  // The build has part of the step, so there is a culprit on either side of it.
  bool IsPartial(const std::vector<double>& ratios) const {
    constexpr double kErrors = 4;
    return ratios.size() >= 3 && LooksPartial(ratios) &&
           Clearance(ratios) > kErrors * noise / std::sqrt(ratios.size());
  }
};

// The chance that the culprit is each build or an earlier one.
class Posterior {
 public:
  Posterior(Span span, const std::map<size_t, double>& support)
      : span_(span), shares_(span.bad - span.good + 1) {
    // A probe with the step speaks for every culprit up to itself.
    std::vector<double> weights(span.bad - span.good);
    double sum = 0;
    for (size_t index = span.bad; index > span.good; --index) {
      if (const auto found = support.find(index); found != support.end()) sum += found->second;
      weights[index - span.good - 1] = sum;
    }
    const double most = std::ranges::max(weights);
    for (double& weight : weights) weight = std::exp(weight - most);
    std::partial_sum(weights.begin(), weights.end(), shares_.begin() + 1);
    const double total = shares_.back();
    for (double& share : shares_) share /= total;
  }

  double UpTo(size_t index) const { return shares_[index - span_.good]; }
  double Within(Span span) const { return UpTo(span.bad) - UpTo(span.good); }

  size_t Quantile(double share) const {
    return span_.good + (std::ranges::lower_bound(shares_, share) - shares_.begin());
  }

 private:
  Span span_;
  std::vector<double> shares_;
};

class StepSearch {
 public:
  StepSearch(BisectState& state, Metric metric) : state_(state), metric_(metric) {}

  void Run(std::optional<Verdict> direction) {
    Bisection& result = state_.result();
    result.metric = metric_;
    const Span whole = state_.Whole();
    if (!Admit(whole.good) || !Admit(whole.bad)) {
      throw SearchStopped(Conclusion::kInconclusive,
                          "an end cannot be measured: " + result.skipped.back());
    }
    const Change& change = result.whole.emplace(Compare(whole));
    if (change.verdict == Verdict::kInconclusive) {
      result.note = "the ends are too noisy to tell apart";
    } else if (!Moved(change.verdict) || change.verdict != direction.value_or(change.verdict)) {
      result.conclusion = Conclusion::kNotReproduced;
    } else {
      direction_ = change.verdict;
      Explain(whole);
      double rest = std::log1p(*change.change);
      for (const Culprit& culprit : result.culprits) rest -= std::log1p(*culprit.effect->change);
      if (Matters(rest) && rest / std::log1p(*change.change) > 0.25) {
        result.note = fmt::format("{:+.1f}% came in steps too small to blame on any one build",
                                  100 * std::expm1(rest));
      }
    }
  }

 private:
  // Builds and starts it, unless that has been tried. Returns whether it can be measured.
  bool Admit(size_t index) {
    if (state_.IsSkipped(index) || sides_.contains(index)) return !state_.IsSkipped(index);
    try {
      const Job job = state_.Make(index);
      task_ = job.task;
      Launch launch = LaunchOf(job);
      launch.role = state_.NameOf(index);
      launch.deadline = state_.context().deadline;
      Side& side =
          sides_.try_emplace(index, state_.context().machine, launch, job.build).first->second;
      side.Identify();
      if (!SameInputShapes(side.first_load().executed, sides_.at(0).first_load().executed)) {
        state_.Skip(index, "its inputs have other shapes");
      }
    } catch (const BuildFailure& failure) {
      state_.Skip(index, failure.what());
    } catch (const CaseFailure& failure) {
      state_.Step("skipping " + state_.NameOf(index));
      state_.Skip(index, failure.what());
    }
    return !state_.IsSkipped(index);
  }

  PairSeries& Series(const std::string& purpose, Span sides) {
    Side &a = sides_.at(sides.good), &b = sides_.at(sides.bad);
    const bool cold = metric_ == Metric::kCompile &&
                      (a.build().program.caches_compile || b.build().program.caches_compile);
    const std::string name = fmt::format("{} {} {}", purpose, sides.good, sides.bad);
    const auto [entry, is_new] =
        series_.try_emplace(name, state_.context(), task_, name, &a, b, cold);
    if (is_new) state_.result().pairs += entry->second.taken();
    return entry->second;
  }

  std::vector<double> Extend(PairSeries& series) {
    const size_t before = series.kept().size();
    while (series.kept().size() == before) {
      state_.Step("timing " + series.b().launch().role);
      series.Extend(metric_ == Metric::kTail ? kLengthForStalls : PairLength());
      ++state_.result().pairs;
    }
    if (!LogRatio(series.kept().back(), metric_)) {
      throw CaseFailure(Status::kFailToRun, fmt::format("it gives no {} figure", Name(metric_)),
                        series.b().launch().role);
    }
    return series.LogRatios(metric_);
  }

  // A verdict on pairs that chose nothing. A change has been claimed, so unlike a night's it needs
  // no screening, and a small one is not waved through.
  Change Compare(Span span) {
    PairSeries& series = Series("step", span);
    std::vector<double> ratios = series.LogRatios(metric_);
    if (ratios.empty()) ratios = Extend(series);
    if (!bands_)
      bands_ = BandsFor(metric_, series.WorkerFigures(&Pair::a, metric_).front(), task_.resolution);
    Judgement judgement;
    for (;; ratios = Extend(series)) {
      judgement.estimate = EstimateChange(ratios, kErrorLevel, bands_->min_deviation);
      const auto [mean, half_width, pairs] = judgement.estimate;
      if (Matters(mean) && std::abs(mean) - half_width > std::log1p(bands_->change) / 2) {
        judgement.verdict = mean > 0 ? Verdict::kSlower : Verdict::kFaster;
      } else if (!Matters(mean) && std::abs(mean) + half_width < std::log1p(bands_->same)) {
        judgement.verdict = Verdict::kUnchanged;
      }
      if (judgement.verdict != Verdict::kInconclusive || pairs >= bands_->most_pairs) break;
    }
    Change change;
    change.old_value = Median(series.WorkerFigures(&Pair::a, metric_));
    change.new_value = Median(series.WorkerFigures(&Pair::b, metric_));
    change.paired = true;
    Apply(metric_, judgement, change);
    return change;
  }

  bool Matters(double log_ratio) const { return std::abs(log_ratio) > std::log1p(bands_->change); }

  // Blames every build in the span that moved the figure. Both ends have been admitted.
  void Explain(Span span) {
    if (span.good == span.bad) return;
    const Change change = Compare(span);
    if (change.verdict != direction_) return;
    const std::vector<double> ratios = Series("step", span).LogRatios(metric_);
    // A few pairs can agree by luck, and builds differ a little where nothing was meant to change.
    const double least_noise = std::max(bands_->min_deviation, std::abs(Mean(ratios)) / 8);
    const Step step = {Mean(ratios), std::max(Deviation(ratios), least_noise)};

    const Span found = Narrow(span, step);
    double rest = step.size;
    if (found.good != found.bad) {
      const Change effect = Compare(found);
      if (effect.verdict == direction_) {
        state_.Blame(found).effect = effect;
        rest -= std::log1p(*effect.change);
      }
    }
    // This also mends a search that noise has led astray.
    if (rest * step.size <= 0 || !Matters(rest)) return;
    Explain({span.good, found.good});
    Explain({found.bad, span.bad});
  }

  // Returns two admitted builds with none to test between them, or twice a build that has only part
  // of the step.
  Span Narrow(Span span, const Step& step) {
    std::map<size_t, double> support;
    for (const size_t index : ProbedBefore(span)) {
      if (!Admit(index)) continue;
      const std::vector<double> ratios = Series("probe", {span.good, index}).LogRatios(metric_);
      if (step.IsPartial(ratios)) return {index, index};
      support[index] = step.Support(ratios);
    }
    for (;;) {
      const Posterior posterior(span, support);
      state_.Suspect({posterior.Quantile(1 - kCertain) - 1, posterior.Quantile(kCertain)});
      Span likeliest = {posterior.Quantile(0.5) - 1, posterior.Quantile(0.5)};
      while (state_.IsSkipped(likeliest.good)) --likeliest.good;
      while (state_.IsSkipped(likeliest.bad)) ++likeliest.bad;
      const auto probe = state_.Choose(span, [&](size_t index) { return posterior.UpTo(index); });
      const bool worn_out = probe && sides_.contains(*probe) &&
                            Series("probe", {span.good, *probe}).taken() >= bands_->most_pairs;
      if (!probe || worn_out || posterior.Within(likeliest) >= kCertain) {
        if (Admit(likeliest.good) && Admit(likeliest.bad)) return likeliest;
        continue;
      }
      const std::vector<double> ratios = Visit({span.good, *probe}, step);
      if (step.IsPartial(ratios)) return {*probe, *probe};
      support[*probe] = step.Support(ratios);
    }
  }

  // Pairs cost less than builds, so a probe gets enough of them to speak clearly. Returns all its
  // ratios, or none if it has to be skipped.
  std::vector<double> Visit(Span sides, const Step& step) {
    if (!Admit(sides.bad)) return {};
    PairSeries& series = Series("probe", sides);
    std::vector<double> ratios;
    try {
      for (size_t pairs = 0; pairs < kMostPairsInOneVisit; ++pairs) {
        ratios = Extend(series);
        const bool clear = std::abs(step.Support(ratios)) >= kEnoughFromOneVisit;
        if (step.IsPartial(ratios) || (clear && !step.LooksPartial(ratios))) break;
      }
    } catch (const CaseFailure& failure) {
      if (failure.role != series.b().launch().role) throw;
      state_.Skip(sides.bad, failure.what());
      return {};
    }
    return ratios;
  }

  // The builds that an interrupted search has pairs of.
  std::set<size_t> ProbedBefore(Span span) const {
    std::set<size_t> probes;
    for (const auto& [series, pair] : state_.context().history.Pairs(state_.context().night)) {
      const std::vector<std::string_view> words = Words(series);
      if (words.at(0) != "probe" || ParseNumber<size_t>(words.at(1)) != span.good) continue;
      const size_t index = std::stoul(std::string(words.at(2)));
      if (index < span.bad) probes.insert(index);
    }
    return probes;
  }

  BisectState& state_;
  Metric metric_;
  Verdict direction_ = Verdict::kSlower;
  std::optional<Bands> bands_;
  Task task_;
  std::map<size_t, Side> sides_;
  std::map<std::string, PairSeries> series_;
};

}  // namespace

void SearchForSteps(BisectState& state, Metric metric, std::optional<Verdict> direction) {
  try {
    StepSearch(state, metric).Run(direction);
  } catch (const CaseFailure& failure) {
    state.Step("stopping");
    throw SearchStopped(Conclusion::kInconclusive,
                        fmt::format("{} could not be measured: {}", failure.role, failure.what()));
  }
}

}  // namespace nightbench
