// The half of RowMeasurement that turns its pairs into a row.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "harness/measure/row_measurement.h"
#include "harness/records/differences.h"
#include "harness/records/stability.h"
#include "harness/statistics/summary.h"
#include "harness/statistics/unpaired.h"

namespace nightbench {
namespace {

std::optional<double> MedianOf(const std::vector<double>& figures) {
  return figures.empty() ? std::nullopt : std::optional(Median(figures));
}

}  // namespace

Row RowMeasurement::Finish(double error_level) {
  const auto published = [&](const std::optional<Side>& side, const Build& planned) {
    const Build& build = side ? side->build() : planned;
    return build.fingerprint.empty() && build.program.secret_labels.empty() && build.format > 1
               ? context_.machine.Conceal(build)
               : build;
  };
  const Build build = published(subject_, job_.build);
  const Build baseline = job_.baseline ? published(baseline_, *job_.baseline) : Build();
  row_.build = build.id;
  row_.baseline_build = baseline.id;
  if (row_.status == Status::kPass) {
    const double start = context_.machine.Now();
    ReportFigures();
    ReportCalls();
    ReportChanges(error_level);
    ReportRepeat();
    ReportStability();
    ReportExplanations();
    row_.elapsed_s += context_.machine.Now() - start;
  } else if (Failed(row_)) {
    context_.history.Save(build);
    for (const Build* failed : {&build, &baseline}) {
      if (context_.for_later && failed->whole && failed->fingerprint.empty())
        context_.machine.Keep(*failed->whole);
    }
    if (job_.baseline) context_.history.Save(baseline);
    const auto good = earlier_.find_side(earlier_.prior[Metric::kLatency].build);
    if (good) row_.explanations[Metric::kLatency].differences = Differences(good->build, build);
  }
  return std::move(row_);
}

void RowMeasurement::ReportFigures() {
  for (Metric metric : JudgedMetrics()) row_[metric] = MedianOf(WorkerFigures(metric));
  if (!row_[Metric::kCompile]) row_[Metric::kCompile] = subject_->first_load().compile_s;
  row_.first_result_s = speedup_->FirstResultSeconds(&Pair::b);
  row_.compile_phases = subject_->first_load().compile_phases;
  if (baseline_) {
    row_.baseline_compile_s = speedup_->MedianFigure(&Pair::a, Metric::kCompile);
    if (!row_.baseline_compile_s) row_.baseline_compile_s = baseline_->first_load().compile_s;
    row_.baseline_peak_rss_mb = speedup_->MedianFigure(&Pair::a, Metric::kMemory);
    const auto [speedup, interval] = speedup_->Speedup();
    row_[Metric::kSpeedup] = speedup;
    row_.speedup_interval = interval;
    row_.baseline_first_result_s = speedup_->FirstResultSeconds(&Pair::a);
  }

  int dropped = 0;
  bool in_turn = false;
  for (const PairSeries* series : AllSeries()) {
    row_.pairs += series->taken();
    row_.disturbed_pairs += series->disturbed();
    row_.contended_pairs += std::ranges::count_if(series->kept(), IsContended);
    dropped += series->taken() - series->kept().size();
    in_turn |= std::ranges::any_of(series->kept(), &Pair::in_turn);
  }
  if (row_.disturbed_pairs > 0) {
    row_.notes.push_back(fmt::format("{} of {} pairs saw steal time or throttling; {} {} dropped",
                                     row_.disturbed_pairs, row_.pairs, dropped,
                                     dropped == 1 ? "was" : "were"));
  }
  if (row_.contended_pairs > 0 && HostWasBusy({&row_, 1})) row_.notes.emplace_back(kBusyHostNote);
  if (in_turn) row_.notes.emplace_back("two workers did not fit in memory, so they ran in turn");
  std::ranges::copy(references_->Notes(), std::back_inserter(row_.notes));
}

void RowMeasurement::ReportCalls() {
  constexpr double kCallsBeyond = 10;
  if (job_.build.program.one_shot) return;
  std::vector<double> calls = TimedCallsOfRow();
  for (double& call : calls) call *= 1e3;
  const auto percentile = [&](int percent) {
    const bool is_known = calls.size() * (100 - percent) >= 100 * kCallsBeyond;
    return is_known ? std::optional(Quantile(calls, percent / 100.0)) : std::nullopt;
  };
  row_.calls = calls.size();
  row_.mean_ms = Mean(calls);
  row_.p90_ms = percentile(90);
  row_.p99_ms = percentile(99);
  row_.max_ms = std::ranges::max(calls);
}

void RowMeasurement::ReportChanges(double error_level) {
  for (Metric metric : AllMetrics()) {
    Change& change = row_.metrics[metric];
    change.new_value = row_[metric];
    if (Has(metric) && earlier_.prior.contains(metric)) {
      change = Compare(metric, earlier_.prior[metric], error_level);
    } else if (change.new_value && !earlier_.not_comparable.empty()) {
      change.verdict = Verdict::kNotComparable;
    }
  }
  const Change& latency = row_.metrics[Metric::kLatency];
  if (!earlier_.not_comparable.empty()) row_.notes.push_back(earlier_.not_comparable);
  if (latency.verdict == Verdict::kNotComparable && !latency.against.host.empty() &&
      latency.against.host != row_.host) {
    row_.notes.emplace_back("the host has changed");
  }
  if (latency.paired) row_.machine = MachineChange(latency);

  row_.anchors = earlier_.anchors;
  for (Metric metric : due_anchors_) {
    Change drift = Compare(metric, earlier_.anchors[metric].reference, error_level);
    // Two stored figures alone are too little to go on: the nights between must agree.
    if (!drift.paired && Moved(drift.verdict) &&
        DescribeHistory(earlier_.series, metric, *drift.new_value).empty()) {
      drift.verdict = Verdict::kInconclusive;
    }
    row_.drift[metric] = drift;
  }
  for (const auto& [finding, item] : rechecked_) {
    const Reference& good = item.change.against;
    const Change now =
        item.change.unexplained
            ? CompareUnpaired(item.metric, good,
                              good.host == row_.host ? row_[item.metric] : std::nullopt, {},
                              job_.task.resolution)
            : Compare(item.metric, good, error_level);
    row_.rechecks.push_back({finding, item.metric, now});
  }
}

// An unchanged build cannot have regressed. Its one pair shows how well the host measures.
void RowMeasurement::ReportRepeat() {
  constexpr double kMostDisagreement = 0.1;
  Change& latency = row_.metrics[Metric::kLatency];
  if (!repeat_ || !latency.change || Moved(latency.verdict)) return;
  row_.notes.emplace_back("the build did not change");
  const Pair& pair = repeat_->kept().front();
  latency.old_value = Figure(pair.a, Metric::kLatency);
  latency.new_value = Figure(pair.b, Metric::kLatency);
  latency.change = std::expm1(LogRatio(pair, Metric::kLatency).value());
  latency.interval.reset();
  latency.paired = true;
  latency.pairs = 1;
  latency.verdict = Verdict::kUnchanged;
  if (std::abs(*latency.change) > kMostDisagreement) {
    latency.verdict = Verdict::kInconclusive;
    row_.unstable = true;
  }
  row_.machine = CompareWithStored(latency.against, row_[Metric::kLatency]);
}

Change RowMeasurement::CompareWithStored(const Reference& stored, std::optional<double> latency) {
  return CompareUnpaired(Metric::kLatency, stored, latency, earlier_.series, job_.task.resolution,
                         SpreadOf(WorkerFigures(Metric::kLatency)));
}

std::optional<Change> RowMeasurement::MachineChange(const Change& paired) {
  const Reference& stored = paired.against;
  if (!stored.value || stored.host != row_.host) return std::nullopt;
  return CompareWithStored(stored, paired.old_value);
}

void RowMeasurement::ReportStability() {
  const Change& latency = row_.metrics[Metric::kLatency];
  if (latency.paired && latency.verdict == Verdict::kInconclusive && !repeat_ &&
      !references_->Borrows(Metric::kLatency, latency.against)) {
    row_.unstable = latency.pairs >= kScreenPairs;
    row_.notes.push_back(fmt::format("too noisy to tell after {} pairs{}", latency.pairs,
                                     InBudget() ? "" : ", when its time budget ran out"));
  }
  if (VerdictOf(row_) == Verdict::kInconclusive && latency.verdict == Verdict::kUnchanged)
    row_.notes.emplace_back(
        "its slowest calls may have got slower; give it more calls or budget_s");
  MarkIfJumping(row_, earlier_.series);
}

void RowMeasurement::ReportExplanations() {
  for (Metric metric : JudgedMetrics()) {
    const Change& change = row_.metrics[metric];
    // Whoever asks for a verdict on two builds is told how they differ, even if nothing moved.
    if (Moved(change.verdict) || (context_.must_pair && change.paired)) {
      row_.explanations[metric] = references_->Explain(metric, change);
    } else if (row_.drift.contains(metric) && row_.drift[metric].verdict == Verdict::kSlower) {
      row_.explanations[metric] = references_->Explain(metric, row_.drift[metric]);
    }
  }
  // Worth a word even where it costs this case nothing: another size may pay dearly.
  const std::string& prior_build = row_.metrics[Metric::kLatency].against.build;
  if (prior_build.empty() || prior_build == row_.build) return;
  for (const auto& change : CompareOperators(StoredProfiles(context_, prior_build, *subject_), 0)) {
    if (!change.reference_kernel) continue;
    row_.notes.push_back(fmt::format("{} now runs on the reference kernel {}", change.name,
                                     change.new_implementation));
  }
}

}  // namespace nightbench
