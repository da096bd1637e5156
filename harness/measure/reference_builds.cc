#include "harness/measure/reference_builds.h"

#include <fmt/format.h>

#include <cmath>

#include "harness/statistics/summary.h"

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
                                 const Series& series, Side& subject, Side* baseline)
    : context_(context), task_(task), series_(series), subject_(subject), baseline_(baseline) {}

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
  std::optional<Build> build = context_.history.FindBuild(reference.build);
  if (!build) {
    old.trouble = "the history does not say how to start it";
    return;
  }
  const Side& new_side = NewSide(metric);
  build->program.secrets = new_side.build().program.secrets;
  Launch launch = new_side.launch();
  launch.role = Role(metric, reference);
  launch.cache.clear();
  old.side = std::make_unique<Side>(context_.machine, launch, *std::move(build));
  old.side->Identify();

  if (!SameWork(old.side->first_load(), new_side.first_load())) {
    old.trouble = "it runs other sizes, weights or inputs";
    old.instead = Verdict::kNotComparable;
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
    return *paired;
  }

  const auto figure = figures.empty() ? std::nullopt : std::optional(Median(figures));
  const std::string& workload = NewSide(metric).first_load().workload;
  if (required && old->second.instead) {
    return NotCompared(*old->second.instead, reference, figure);
  }
  if (reference.value && (reference.host != context_.night.host.fingerprint ||
                          (!reference.workload.empty() && reference.workload != workload))) {
    return NotCompared(Verdict::kNotComparable, reference, figure);
  }

  // The median of a few workers is about twice as steady as one.
  const double spread = Deviation(Logarithms(figures)) / 2;
  Change change = CompareUnpaired(metric, reference, figure, series_, spread);
  if (SameBuild(metric, reference)) ClearSameBuild(metric, change);
  return change;
}

Explanation ReferenceBuilds::Explain(Metric metric, const Change& change) {
  Side& new_side = NewSide(metric);
  const auto found = references_.find(Role(metric, change.against));
  Side* old = change.paired ? found->second.side.get() : nullptr;
  const auto old_build = old ? old->build() : context_.history.FindBuild(change.against.build);

  Explanation explanation;
  if (old_build) explanation.differences = Differences(*old_build, new_side.build());
  explanation.history = DescribeHistory(series_, metric, change.new_value.value());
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

std::vector<std::string> ReferenceBuilds::Notes() const {
  std::vector<std::string> notes;
  for (const auto& [role, old] : references_) {
    if (!old.trouble.empty())
      notes.push_back(fmt::format("not paired with {}: {}", role, old.trouble));
  }
  return notes;
}

}  // namespace nightbench
