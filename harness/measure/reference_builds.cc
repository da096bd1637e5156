#include "harness/measure/reference_builds.h"

#include <fmt/ranges.h>

#include <cmath>

#include "harness/records/differences.h"
#include "harness/statistics/summary.h"
#include "harness/statistics/unpaired.h"

namespace nightbench {
namespace {

// The one cold compile that each side made when it was identified.
std::optional<Change> FirstCompiles(const Side& old_side, const Side& new_side) {
  Change change;
  change.old_value = old_side.first_load().compile_s;
  change.new_value = new_side.first_load().compile_s;
  if (change.old_value <= 0 || change.new_value <= 0) return std::nullopt;
  change.change = *change.new_value / *change.old_value - 1;
  const bool close =
      std::abs(*change.change) < BandsFor(Metric::kCompile, *change.old_value).change;
  change.verdict = close ? Verdict::kUnchanged : Verdict::kInconclusive;
  change.paired = true;
  change.pairs = 1;
  return change;
}

bool CompilesApart(const Side& a, const Side& b) {
  return a.build().program.caches_compile || b.build().program.caches_compile;
}

}  // namespace

ReferenceBuilds::ReferenceBuilds(const MeasureContext& context, const Task& task,
                                 const RowHistory& earlier, Side& subject, Side* baseline)
    : context_(context), task_(task), earlier_(earlier), subject_(subject), baseline_(baseline) {}

Side& ReferenceBuilds::NewSide(Metric metric) const {
  return metric == Metric::kBaseline ? *baseline_ : subject_;
}

std::string ReferenceBuilds::Role(Metric metric, const Reference& reference) const {
  return fmt::format("old {} {:.8}", metric == Metric::kBaseline ? "baseline" : "build",
                     reference.build);
}

bool ReferenceBuilds::SameBuild(Metric metric, const Reference& reference) const {
  return reference.build == NewSide(metric).build().id;
}

void ReferenceBuilds::Admit(ReferenceBuild& old, Metric metric, const Reference& reference) {
  std::optional<OldSide> found = earlier_.find_side(reference.build);
  if (!found) {
    old.trouble = "the history does not say how to start it";
    return;
  }
  const Side& new_side = NewSide(metric);
  Launch launch = new_side.launch();
  launch.role = Role(metric, reference);
  launch.cache.clear();
  launch.restore.reset();
  launch.inherited.clear();
  launch.borrowed.clear();
  if (const std::optional<Case>& then = found->subject) {
    Case& subject = launch.subject;
    std::tie(subject.model, subject.weights, subject.inputs, subject.model_hash, subject.feeds) =
        std::tie(then->model, then->weights, then->inputs, then->model_hash, then->feeds);
    if (IsOnnxFile(then->model))
      std::tie(subject.batch, subject.seq) = std::tie(then->batch, then->seq);
  }
  old.side = std::make_unique<Side>(context_.machine, launch, std::move(found->build));
  old.side->Identify();

  const Loaded& loaded = old.side->first_load();
  if (!SameInputShapes(loaded.executed, new_side.first_load().executed)) {
    old.trouble = "its inputs have other shapes";
    old.instead = Verdict::kNotComparable;
  } else if (!reference.workload.empty() && loaded.workload != reference.workload &&
             loaded.workload != MaskedFor(old.side->launch(), reference.workload)) {
    old.trouble = "it no longer runs the model, weights or inputs of its night";
  }
}

bool ReferenceBuilds::Require(Metric metric, const Reference& reference) {
  if (SameBuild(metric, reference)) return false;
  const auto [entry, is_new] = references_.try_emplace(Role(metric, reference));
  ReferenceBuild& old = entry->second;
  try {
    if (is_new) Admit(old, metric, reference);
  } catch (const CaseFailure& failure) {
    if (!Withdraw(failure)) throw;
  }
  if (!old.trouble.empty()) return false;

  Side& new_side = NewSide(metric);
  const bool cold = metric == Metric::kCompile && CompilesApart(*old.side, new_side);
  if (cold) {
    const auto first = FirstCompiles(*old.side, new_side);
    if (!first || first->verdict == Verdict::kUnchanged) return true;
  }
  std::optional<PairedComparison>& comparison = cold ? old.cold : old.warm;
  if (!comparison) comparison.emplace(context_, task_, *old.side, new_side, cold);
  comparison->Watch(metric);
  return true;
}

bool ReferenceBuilds::Withdraw(const CaseFailure& failure) {
  const auto found = references_.find(failure.role);
  if (found == references_.end() || (context_.must_pair && !failure.unknown_model)) return false;
  found->second.trouble = failure.what();
  if (failure.unknown_model) found->second.instead = Verdict::kNew;
  return true;
}

std::optional<Change> ReferenceBuilds::Paired(const ReferenceBuild& old, Metric metric,
                                              double error_level) const {
  if (!old.trouble.empty()) return std::nullopt;
  const bool cold = metric == Metric::kCompile && CompilesApart(*old.side, subject_);
  const std::optional<PairedComparison>& comparison = cold ? old.cold : old.warm;
  if (auto result = comparison ? comparison->Result(metric, error_level) : std::nullopt)
    return result;
  return cold ? FirstCompiles(*old.side, subject_) : std::nullopt;
}

Change ReferenceBuilds::Compare(Metric metric, const Reference& reference,
                                const std::vector<double>& figures, double error_level) const {
  const auto old = references_.find(Role(metric, reference));
  const bool required = InfoOf(metric).loss && old != references_.end();
  if (auto paired = required ? Paired(old->second, metric, error_level) : std::nullopt) {
    paired->against = reference;
    // What the old side borrowed may be the very setting that slowed both.
    const bool is_above_stored = reference.value > 0 && paired->new_value > 0 &&
                                 Cost(metric, std::log(*paired->new_value / *reference.value)) >
                                     BandsFor(metric, *reference.value, task_.resolution).same;
    if (is_above_stored && paired->verdict != Verdict::kSlower && Borrows(metric, reference))
      paired->verdict = Verdict::kInconclusive;
    return *paired;
  }

  const auto figure = figures.empty() ? std::nullopt : std::optional(Median(figures));
  if (required && old->second.instead) {
    return NotCompared(*old->second.instead, reference, figure);
  }
  if (reference.value && reference.host != context_.night.host.fingerprint) {
    return NotCompared(Verdict::kNotComparable, reference, figure);
  }

  Change change = CompareUnpaired(metric, reference, figure, earlier_.series, task_.resolution,
                                  SpreadOf(figures));
  const bool is_same_work =
      reference.workload.empty() || reference.workload == NewSide(metric).first_load().workload;
  if (SameBuild(metric, reference) && is_same_work) ClearSameBuild(metric, change);
  return change;
}

Explanation ReferenceBuilds::Explain(Metric metric, const Change& change) {
  Side& new_side = NewSide(metric);
  const auto found = references_.find(Role(metric, change.against));
  Side* old = change.paired ? found->second.side.get() : nullptr;

  Explanation explanation;
  if (old) {
    explanation.differences = Differences(old->build(), new_side.build());
  } else if (const auto stored = earlier_.find_side(change.against.build)) {
    explanation.differences = Differences(stored->build, new_side.build());
  }
  if (explanation.differences.empty() && !change.against.workload.empty() &&
      change.against.workload != new_side.first_load().workload) {
    explanation.differences.emplace_back("the worker reports another workload");
  }
  explanation.history = DescribeHistory(earlier_.series, metric, change.new_value.value());
  if (!IsLatency(metric) || change.verdict != Verdict::kSlower) return explanation;

  Profiles profiles;
  try {
    if (old) profiles = ProfileBoth(*old, new_side);
  } catch (const CaseFailure& failure) {
    // The verdict stands without its explanation.
    explanation.differences.push_back(fmt::format("(not profiled: {})", failure.what()));
  }
  if (!old) profiles = StoredProfiles(context_, change.against.build, new_side);
  explanation.operators = CompareOperators(profiles, *change.change);
  return explanation;
}

std::vector<PairedComparison*> ReferenceBuilds::Comparisons() {
  std::vector<PairedComparison*> comparisons;
  for (auto& [role, old] : references_) {
    for (std::optional<PairedComparison>* comparison : {&old.warm, &old.cold}) {
      if (*comparison && old.trouble.empty()) comparisons.push_back(&**comparison);
    }
  }
  return comparisons;
}

bool ReferenceBuilds::Borrows(Metric metric, const Reference& reference) const {
  const auto old = references_.find(Role(metric, reference));
  return old != references_.end() && old->second.side &&
         !old->second.side->launch().borrowed.empty();
}

std::vector<std::string> ReferenceBuilds::Notes() const {
  std::vector<std::string> notes;
  for (const auto& [role, old] : references_) {
    if (!old.trouble.empty())
      notes.push_back(fmt::format("not paired with {}: {}", role, old.trouble));
    if (!old.side || !old.trouble.empty() || old.side->launch().borrowed.empty()) continue;
    const Launch& launch = old.side->launch();
    notes.push_back(
        MaskedFor(launch, fmt::format("{} ran with tonight's {}, as it could not with its own",
                                      role, fmt::join(launch.borrowed, ", "))));
  }
  return notes;
}

}  // namespace nightbench
