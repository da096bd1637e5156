#include "harness/measure/trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "harness/records/anchor.h"

namespace nightbench {

Trial::Trial(const Bench& bench, Job job, Past past)
    : bench_(bench),
      job_(std::move(job)),
      past_(std::move(past)),
      row_(BlankRow(job_.task)),
      speedup_pairs_(bench.speedup_pairs) {
  row_.night = bench.night.id;
  row_.host = bench.night.host.fingerprint;
  row_.oversubscribed = job_.placement.oversubscribed;
  row_.notes = job_.placement.notes;
}

void Trial::Step(const char* activity, const std::function<void()>& step) {
  const double start = bench_.lab.Now();
  try {
    if (start >= bench_.deadline) throw DeadlinePassed();
    bench_.on_step(fmt::format("{}: {}", row_.key, activity));
    step();
  } catch (const CaseFailure& failure) {
    if (!rivals_ || !rivals_->Withdraw(failure)) {
      row_.status = failure.status;
      row_.reason = failure.role.empty() ? failure.what() : failure.role + ": " + failure.what();
    }
  }
  row_.elapsed_s += bench_.lab.Now() - start;
}

// Every series gets one pair, whatever the budget.
PairSeries* Trial::NextToScreen() {
  const bool wants_speedup = speedup_->kept().size() < (InBudget() ? speedup_pairs_ : 1);
  if (wants_speedup && (baseline_ || speedup_pairs_ > 1)) return &*speedup_;
  if (repeat_ && repeat_->kept().empty()) return &*repeat_;
  for (Duel* duel : rivals_->Duels()) {
    if (HasTimeFor(*duel) ? duel->NeedsScreening() : duel->screen.kept().empty())
      return &duel->screen;
  }
  // Without a baseline, a worker runs alone only if no other pair has timed the build.
  return Figures(Metric::kLatency).empty() ? &*speedup_ : nullptr;
}

bool Trial::Screen() {
  if (row_.status != Status::kPass) return false;
  if (!rivals_) {
    Step("loading and checking", [&] { Prepare(); });
  } else if (PairSeries* series = NextToScreen()) {
    Step("timing", [&] { series->Extend(); });
  } else if (!std::exchange(followed_up_, true) && !past_.prior.empty()) {
    Step("comparing", [&] { FollowUp(); });
  } else {
    return false;
  }
  return true;
}

bool Trial::Confirm(double error_level) {
  if (Screen()) return true;  // An old build that withdraws takes its pairs with it.
  if (row_.status != Status::kPass) return false;
  for (Duel* duel : rivals_->Duels()) {
    if (!HasTimeFor(*duel) || !duel->NeedsConfirming(error_level)) continue;
    Step("confirming", [&] { duel->confirm.Extend(); });
    return true;
  }
  return false;
}

int Trial::Doubts() {
  if (row_.status != Status::kPass) return 0;
  int doubts = 0;
  for (const Duel* duel : rivals_->Duels()) doubts += duel->Doubts();
  return doubts;
}

double Trial::Suspicion() {
  double most = 0;
  for (const Duel* duel : rivals_->Duels()) most = std::max(most, duel->Suspicion());
  return most;
}

std::unique_ptr<Runner> Trial::Enter(std::optional<Contender>& contender, const Case& subject,
                                     const Build& build, const std::string& role) {
  Launch launch = LaunchOf(job_);
  launch.subject = subject;
  launch.role = role;
  launch.deadline = bench_.deadline;
  contender.emplace(bench_.lab, std::move(launch), build);
  std::unique_ptr<Runner> runner = contender->Identify(bench_.check && role.empty());
  bench_.history.Save(contender->build());
  if (bench_.for_later) bench_.lab.Keep(contender->build());
  return runner;
}

void Trial::Prepare() {
  std::unique_ptr<Runner> runner = Enter(subject_, job_.task.subject, job_.build, "");
  Examine(bench_, *subject_, *runner, row_);
  runner.reset();
  if (job_.baseline) {
    Case same_sizes = row_.executed;
    same_sizes.backend = job_.task.baseline;
    Enter(baseline_, same_sizes, *job_.baseline, "baseline " + job_.task.baseline);
    row_.baseline_workload = baseline_->first_load().workload;
  }
  Contender* baseline = baseline_ ? &*baseline_ : nullptr;
  speedup_.emplace(bench_, job_.task, "speedup", baseline, *subject_);
  rivals_.emplace(bench_, job_.task, past_.series, *subject_, baseline);

  for (const auto& [metric, reference] : past_.prior) {
    // The baseline's stored figure says first whether its old build is worth running.
    const bool can_wait = metric == Metric::kBaseline && reference.value;
    if (Has(metric) && metric != Metric::kSpeedup && !can_wait)
      rivals_->Challenge(metric, reference);
    if (metric == Metric::kLatency && rivals_->SameBuild(metric, reference)) {
      repeat_.emplace(bench_, job_.task, "repeat", &*subject_, *subject_);
    }
  }
  for (const Past::OpenItem& open : past_.open) {
    const Item& item = open.item;
    if (!Has(item.metric)) continue;
    const Contender& measured = item.metric == Metric::kBaseline ? *baseline_ : *subject_;
    if (item.change.paired && item.build == measured.build().id) continue;
    rivals_->Challenge(item.metric, item.change.against);
    rechecked_.push_back(open);
  }
}

// Screening against the prior night decides what else is worth its time.
void Trial::FollowUp() {
  constexpr size_t kWorkersForUnpaired = 5;
  for (const auto& [metric, reference] : past_.prior) {
    if (metric == Metric::kSpeedup || !Has(metric)) continue;
    const Change change = Compare(metric, reference, kNightErrorLevel);
    const bool paired =
        change.paired || (metric == Metric::kBaseline && BaselineIsSuspect(change) &&
                          rivals_->Challenge(metric, reference));
    if (!paired && Moved(change.verdict)) {
      speedup_pairs_ = std::max(speedup_pairs_, kWorkersForUnpaired);
    }
    const auto anchor = past_.anchors.find(metric);
    if (anchor == past_.anchors.end() || !AnchorIsDue(metric, anchor->second, change)) continue;
    rivals_->Challenge(metric, anchor->second.reference);
    due_anchors_.push_back(metric);
  }
}

bool Trial::BaselineIsSuspect(const Change& stored) {
  constexpr double kMoved = 0.02;
  if (!stored.change || stored.verdict != Verdict::kUnchanged) return true;
  const Change latency =
      Compare(Metric::kLatency, past_.prior.at(Metric::kLatency), kNightErrorLevel);
  if (!latency.paired) return std::abs(*stored.change) > kMoved;
  const auto machine = MachineChange(latency);
  const double unexplained = *stored.change - (machine ? *machine->change : 0);
  return std::abs(*latency.change) > kMoved ||
         std::min(std::abs(*stored.change), std::abs(unexplained)) > kMoved;
}

bool Trial::AnchorIsDue(Metric metric, const Anchor& anchor, const Change& tonight) {
  constexpr int kNightsForATrend = 3;
  const auto open = [&](const Past::OpenItem& entry) { return entry.item.metric == metric; };
  const bool same_build = rivals_->SameBuild(metric, tonight.against);
  if (!tonight.change || anchor.reference.build == tonight.against.build ||
      std::ranges::any_of(past_.open, open)) {
    return false;
  }
  const Bands bands = BandsFor(metric, *tonight.old_value);
  // A loss that its own night could not confirm must not become the baseline while the build rests.
  if (same_build) return anchor.offset > bands.same;
  if (tonight.paired && *tonight.change > bands.same) return false;  // A suspect in its own right.
  if (anchor.age + 1 >= kAnchorRotaNights) return true;
  if (std::abs(anchor.offset + OffsetOf(metric, tonight)) > 1.5 * bands.change) return true;
  return anchor.age >= kNightsForATrend && anchor.reference.value &&
         std::abs(*tonight.new_value / *anchor.reference.value - 1) > bands.same &&
         !DescribeHistory(past_.series, metric, *tonight.new_value).empty();
}

bool Trial::Has(Metric metric) const {
  return baseline_ || (metric != Metric::kBaseline && metric != Metric::kSpeedup);
}

std::vector<PairSeries*> Trial::AllSeries() {
  std::vector<PairSeries*> all = {&*speedup_};
  if (repeat_) all.push_back(&*repeat_);
  for (Duel* duel : rivals_->Duels()) all.insert(all.end(), {&duel->screen, &duel->confirm});
  return all;
}

std::vector<double> Trial::Figures(Metric metric) {
  std::vector<double> figures;
  if (!Has(metric)) return figures;
  if (metric == Metric::kSpeedup) {
    for (double ratio : speedup_->LogRatios(Metric::kLatency)) figures.push_back(std::exp(-ratio));
    return figures;
  }
  const bool of_baseline = metric == Metric::kBaseline;
  if (of_baseline) figures = speedup_->Figures(&Pair::a, metric);
  for (const PairSeries* series : AllSeries()) {
    if (&series->b() != (of_baseline ? &*baseline_ : &*subject_)) continue;
    std::ranges::copy(series->Figures(&Pair::b, metric), std::back_inserter(figures));
  }
  const auto first_compile = subject_->first_load().compile_s;
  if (metric == Metric::kCompile && figures.empty() && first_compile > 0) return {*first_compile};
  return figures;
}

Change Trial::Compare(Metric metric, const Reference& reference, double error_level) {
  return rivals_->Compare(metric, reference, Figures(metric), error_level);
}

}  // namespace nightbench
