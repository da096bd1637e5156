#include "harness/measure/row_measurement.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "harness/records/anchor.h"
#include "harness/statistics/unpaired.h"

namespace nightbench {

RowMeasurement::RowMeasurement(const MeasureContext& context, Job job, RowHistory earlier)
    : context_(context),
      job_(std::move(job)),
      earlier_(std::move(earlier)),
      row_(BlankRow(job_.task)),
      speedup_pairs_(context.speedup_pairs) {
  row_.night = context.night.id;
  row_.host = context.night.host.fingerprint;
  row_.oversubscribed = job_.placement.oversubscribed;
  row_.notes = job_.placement.notes;
}

void RowMeasurement::Step(const char* activity, const std::function<void()>& step) {
  const double start = context_.machine.Now();
  try {
    if (start >= context_.deadline) throw DeadlinePassed();
    context_.on_step(fmt::format("{}: {}", row_.key, activity));
    step();
  } catch (const CaseFailure& failure) {
    if (!references_ || !references_->Withdraw(failure)) {
      row_.status = failure.status;
      row_.reason = failure.role.empty() ? failure.what() : failure.role + ": " + failure.what();
    }
  }
  row_.elapsed_s += context_.machine.Now() - start;
}

// Every series gets one pair, whatever the budget.
std::function<void()> RowMeasurement::NextPair() {
  const bool wants_speedup = speedup_->kept().size() < (InBudget() ? speedup_pairs_ : 1);
  if (wants_speedup && (baseline_ || speedup_pairs_ > 1)) return [&] { speedup_->Extend(); };
  if (repeat_ && repeat_->kept().empty()) return [&] { repeat_->Extend(); };
  for (PairedComparison* comparison : references_->Comparisons()) {
    if (HasTimeFor(*comparison) ? comparison->NeedsScreening() : comparison->screen.kept().empty())
      return [comparison] { comparison->Extend(Stage::kScreen); };
  }
  // A worker runs alone only if other pairs have not timed the build, or not for enough calls.
  const bool counts_calls = job_.task.calls > 0 && !job_.build.program.one_shot;
  const int missing = counts_calls ? job_.task.calls - std::ssize(TimedCallsOfRow()) : 0;
  if (missing > 0) return [this, missing] { alone_->Extend({.least_calls = missing}); };
  if (WorkerFigures(Metric::kLatency).empty()) return [&] { speedup_->Extend(); };
  return nullptr;
}

std::vector<double> RowMeasurement::TimedCallsOfRow() {
  std::vector<double> calls;
  for (const PairSeries* series : AllSeries()) {
    if (&series->b() != &*subject_) continue;
    for (const Pair& pair : series->kept())
      std::ranges::copy(TimedCalls(pair.b), std::back_inserter(calls));
  }
  return calls;
}

bool RowMeasurement::Screen() {
  if (row_.status != Status::kPass) return false;
  if (!references_) {
    Step("loading and checking", [&] { Prepare(); });
  } else if (const std::function<void()> take_pair = NextPair()) {
    Step("timing", take_pair);
  } else if (!std::exchange(followed_up_, true) && !earlier_.prior.empty()) {
    Step("comparing", [&] { FollowUp(); });
  } else {
    return false;
  }
  return true;
}

bool RowMeasurement::Confirm(double error_level) {
  if (Screen()) return true;  // An old build that withdraws takes its pairs with it.
  if (row_.status != Status::kPass) return false;
  for (PairedComparison* comparison : references_->Comparisons()) {
    if (!HasTimeFor(*comparison) || !comparison->NeedsConfirming(error_level)) continue;
    Step("confirming", [&] { comparison->Extend(Stage::kConfirm, error_level); });
    return true;
  }
  return false;
}

int RowMeasurement::UnconfirmedCount() {
  if (row_.status != Status::kPass) return 0;
  int unconfirmed = 0;
  for (const PairedComparison* comparison : references_->Comparisons())
    unconfirmed += comparison->UnconfirmedCount();
  return unconfirmed;
}

double RowMeasurement::LargestChange() {
  double most = 0;
  for (const PairedComparison* comparison : references_->Comparisons())
    most = std::max(most, comparison->LargestChange());
  return most;
}

std::unique_ptr<Runner> RowMeasurement::Enter(std::optional<Side>& side, const Case& subject,
                                              const Build& build, const std::string& role) {
  Launch launch = LaunchOf(job_);
  launch.subject = subject;
  launch.program = build.program;
  launch.role = role;
  launch.deadline = context_.deadline;
  side.emplace(context_.machine, std::move(launch), build);
  std::unique_ptr<Runner> runner = side->Identify(context_.check && role.empty());
  context_.history.Save(side->build());
  const std::string problem = context_.for_later ? context_.machine.Keep(*side->build().whole) : "";
  if (!problem.empty() && role.empty())
    row_.notes.push_back(
        "the snapshots lack some of its files, so the next night may be unpaired: " +
        MaskedFor(side->launch(), problem));
  return runner;
}

void RowMeasurement::Prepare() {
  std::unique_ptr<Runner> runner = Enter(subject_, job_.task.subject, job_.build, "");
  Examine(context_, *subject_, *runner, row_);
  runner.reset();
  if (job_.baseline) {
    Case same_sizes = job_.task.subject;
    std::tie(same_sizes.batch, same_sizes.seq) = std::tie(row_.executed.batch, row_.executed.seq);
    same_sizes.backend = job_.task.baseline;
    Enter(baseline_, same_sizes, *job_.baseline, "baseline " + job_.task.baseline);
    row_.baseline_workload = baseline_->first_load().workload;
  }
  Side* baseline = baseline_ ? &*baseline_ : nullptr;
  speedup_.emplace(context_, job_.task, "speedup", baseline, *subject_);
  alone_.emplace(context_, job_.task, "alone", nullptr, *subject_);
  references_.emplace(context_, job_.task, earlier_, *subject_, baseline);

  for (const auto& [metric, reference] : earlier_.prior) {
    // The baseline's stored figure says first whether its old build is worth running.
    const bool can_wait = metric == Metric::kBaseline && reference.value;
    if (Has(metric) && InfoOf(metric).loss && !can_wait) references_->Require(metric, reference);
    if (metric == Metric::kLatency && references_->SameBuild(metric, reference)) {
      repeat_.emplace(context_, job_.task, "repeat", &*subject_, *subject_);
    }
  }
  for (const RowHistory::OpenItem& open : earlier_.open) {
    const Item& item = open.item;
    if (!Has(item.metric)) continue;
    const Side& measured = item.metric == Metric::kBaseline ? *baseline_ : *subject_;
    if (item.change.paired && item.build == measured.build().id) continue;
    if (!item.change.unexplained) references_->Require(item.metric, item.change.against);
    rechecked_.push_back(open);
  }
}

// Screening against the prior night decides what else is worth its time.
void RowMeasurement::FollowUp() {
  constexpr size_t kWorkersForUnpaired = 5;
  for (const auto& [metric, reference] : earlier_.prior) {
    if (!InfoOf(metric).loss || !Has(metric)) continue;
    const Change change = Compare(metric, reference, kNightErrorLevel);
    const bool paired =
        change.paired || (metric == Metric::kBaseline && BaselineIsSuspect(change) &&
                          references_->Require(metric, reference));
    // These are no verdict yet, but may become one.
    const bool may_be_loss = InfoOf(metric).adds_to ? change.change > 1
                                                    : metric == Metric::kLatency &&
                                                          change.change > kMinUnexplainedChange;
    if (!paired && (Moved(change.verdict) || may_be_loss)) {
      speedup_pairs_ = std::max(speedup_pairs_, kWorkersForUnpaired);
    }
    const auto anchor = earlier_.anchors.find(metric);
    if (anchor == earlier_.anchors.end() || !AnchorIsDue(metric, anchor->second, change)) continue;
    references_->Require(metric, anchor->second.reference);
    due_anchors_.push_back(metric);
  }
}

bool RowMeasurement::BaselineIsSuspect(const Change& stored) {
  const double moved = 2 * BandsFor(Metric::kBaseline, 1, job_.task.resolution).change;
  if (!stored.change || std::abs(*stored.change) > kMinUnpairedChange) return true;
  const Change latency =
      Compare(Metric::kLatency, earlier_.prior.at(Metric::kLatency), kNightErrorLevel);
  if (!latency.paired) return std::abs(*stored.change) > moved;
  const auto of_host = MachineChange(latency);
  const double unexplained = *stored.change - (of_host ? *of_host->change : 0);
  return std::abs(*latency.change) > moved ||
         std::min(std::abs(*stored.change), std::abs(unexplained)) > moved;
}

bool RowMeasurement::AnchorIsDue(Metric metric, const Anchor& anchor, const Change& tonight) {
  constexpr int kNightsForATrend = 3;
  const auto open = [&](const RowHistory::OpenItem& entry) {
    return entry.item.metric == metric || entry.item.metric == InfoOf(metric).adds_to;
  };
  const bool same_build = references_->SameBuild(metric, tonight.against);
  if (!tonight.change || anchor.reference.build == tonight.against.build ||
      std::ranges::any_of(earlier_.open, open)) {
    return false;
  }
  const Bands bands = BandsFor(metric, *tonight.old_value, job_.task.resolution);
  // A loss that its own night could not confirm must not become the baseline while the build rests.
  if (same_build) return anchor.offset > bands.same;
  if (tonight.paired && *tonight.change > bands.same) return false;  // A suspect in its own right.
  if (anchor.age + 1 >= kAnchorRotaNights) return true;
  if (std::abs(anchor.offset + OffsetOf(metric, tonight)) > 1.5 * bands.change) return true;
  return anchor.age >= kNightsForATrend && anchor.reference.value &&
         std::abs(*tonight.new_value / *anchor.reference.value - 1) > bands.same &&
         !DescribeHistory(earlier_.series, metric, *tonight.new_value).empty();
}

bool RowMeasurement::Has(Metric metric) const {
  return baseline_ || !InfoOf(metric).needs_baseline;
}

std::vector<PairSeries*> RowMeasurement::AllSeries() {
  std::vector<PairSeries*> all = {&*speedup_, &*alone_};
  if (repeat_) all.push_back(&*repeat_);
  for (PairedComparison* comparison : references_->Comparisons())
    all.insert(all.end(), {&comparison->screen, &comparison->confirm});
  return all;
}

std::vector<double> RowMeasurement::WorkerFigures(Metric metric) {
  std::vector<double> figures;
  if (!Has(metric)) return figures;
  if (metric == Metric::kSpeedup) {
    for (double ratio : speedup_->LogRatios(Metric::kLatency)) figures.push_back(std::exp(-ratio));
    return figures;
  }
  const bool of_baseline = metric == Metric::kBaseline;
  if (of_baseline) figures = speedup_->WorkerFigures(&Pair::a, metric);
  for (const PairSeries* series : AllSeries()) {
    if (&series->b() != (of_baseline ? &*baseline_ : &*subject_)) continue;
    std::ranges::copy(series->WorkerFigures(&Pair::b, metric), std::back_inserter(figures));
  }
  const auto first_compile = subject_->first_load().compile_s;
  if (metric == Metric::kCompile && figures.empty() && first_compile > 0) return {*first_compile};
  return figures;
}

Change RowMeasurement::Compare(Metric metric, const Reference& reference, double error_level) {
  return references_->Compare(metric, reference, WorkerFigures(metric), error_level);
}

}  // namespace nightbench
