#include "harness/measure/rivals.h"

#include <fmt/format.h>

#include <cmath>

#include "harness/statistics/summary.h"

namespace nightbench {
namespace {

// The one cold compile that each side made when it was identified.
std::optional<Change> FirstCompiles(const Contender& old_side, const Contender& new_side) {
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

bool CompilesApart(const Contender& a, const Contender& b) {
  return a.build().program.caches_compile || b.build().program.caches_compile;
}

}  // namespace

Rivals::Rivals(const Bench& bench, const Task& task, const Series& series, Contender& subject,
               Contender* baseline)
    : bench_(bench), task_(task), series_(series), subject_(subject), baseline_(baseline) {}

Contender& Rivals::Champion(Metric metric) const {
  return metric == Metric::kBaseline ? *baseline_ : subject_;
}

std::string Rivals::Role(Metric metric, const Reference& reference) const {
  return fmt::format("old {} {:.8}", metric == Metric::kBaseline ? "baseline" : "build",
                     reference.build);
}

bool Rivals::SameBuild(Metric metric, const Reference& reference) const {
  return reference.build == Champion(metric).build().id;
}

void Rivals::Admit(Rival& rival, Metric metric, const Reference& reference) {
  std::optional<Build> build = bench_.history.FindBuild(reference.build);
  if (!build) {
    rival.trouble = "the history does not say how to start it";
    return;
  }
  const Contender& champion = Champion(metric);
  build->program.secrets = champion.build().program.secrets;
  Launch launch = champion.launch();
  launch.role = Role(metric, reference);
  launch.cache.clear();
  rival.contender = std::make_unique<Contender>(bench_.lab, launch, *std::move(build));
  rival.contender->Identify();

  if (!SameWork(rival.contender->first_load(), champion.first_load())) {
    rival.trouble = "it runs other sizes, weights or inputs";
    rival.instead = Verdict::kNotComparable;
  }
}

bool Rivals::Challenge(Metric metric, const Reference& reference) {
  if (SameBuild(metric, reference)) return false;
  const auto [entry, is_new] = rivals_.try_emplace(Role(metric, reference));
  Rival& rival = entry->second;
  try {
    if (is_new) Admit(rival, metric, reference);
  } catch (const CaseFailure& failure) {
    if (!Withdraw(failure)) throw;
  }
  if (!rival.trouble.empty()) return false;

  Contender& champion = Champion(metric);
  const bool cold = metric == Metric::kCompile && CompilesApart(*rival.contender, champion);
  if (cold) {
    const auto first = FirstCompiles(*rival.contender, champion);
    if (!first || first->verdict == Verdict::kUnchanged) return true;
  }
  std::optional<Duel>& duel = cold ? rival.cold : rival.warm;
  if (!duel) duel.emplace(bench_, task_, *rival.contender, champion, cold);
  duel->Watch(metric);
  return true;
}

bool Rivals::Withdraw(const CaseFailure& failure) {
  const auto found = rivals_.find(failure.role);
  if (found == rivals_.end() || (bench_.must_pair && !failure.unknown_model)) return false;
  found->second.trouble = failure.what();
  if (failure.unknown_model) found->second.instead = Verdict::kNew;
  return true;
}

std::optional<Change> Rivals::Paired(const Rival& rival, Metric metric, double error_level) const {
  if (!rival.trouble.empty()) return std::nullopt;
  const bool cold = metric == Metric::kCompile && CompilesApart(*rival.contender, subject_);
  const std::optional<Duel>& duel = cold ? rival.cold : rival.warm;
  if (auto result = duel ? duel->Result(metric, error_level) : std::nullopt) return result;
  return cold ? FirstCompiles(*rival.contender, subject_) : std::nullopt;
}

Change Rivals::Compare(Metric metric, const Reference& reference,
                       const std::vector<double>& figures, double error_level) const {
  const auto rival = rivals_.find(Role(metric, reference));
  const bool challenged = metric != Metric::kSpeedup && rival != rivals_.end();
  if (auto paired = challenged ? Paired(rival->second, metric, error_level) : std::nullopt) {
    paired->against = reference;
    return *paired;
  }

  const auto figure = figures.empty() ? std::nullopt : std::optional(Median(figures));
  const std::string& workload = Champion(metric).first_load().workload;
  if (challenged && rival->second.instead) {
    return NotCompared(*rival->second.instead, reference, figure);
  }
  if (reference.value && (reference.host != bench_.night.host.fingerprint ||
                          (!reference.workload.empty() && reference.workload != workload))) {
    return NotCompared(Verdict::kNotComparable, reference, figure);
  }

  // The median of a few workers is about twice as steady as one.
  const double spread = Deviation(Logarithms(figures)) / 2;
  Change change = CompareUnpaired(metric, reference, figure, series_, spread);
  if (SameBuild(metric, reference)) ClearSameBuild(metric, change);
  return change;
}

Explanation Rivals::Explain(Metric metric, const Change& change) {
  Contender& champion = Champion(metric);
  const auto found = rivals_.find(Role(metric, change.against));
  Contender* rival = change.paired ? found->second.contender.get() : nullptr;
  const auto old_build = rival ? rival->build() : bench_.history.FindBuild(change.against.build);

  Explanation explanation;
  if (old_build) explanation.differences = Differences(*old_build, champion.build());
  explanation.history = DescribeHistory(series_, metric, change.new_value.value());
  if (!IsLatency(metric) || change.verdict != Verdict::kSlower) return explanation;

  Profiles profiles;
  try {
    if (rival) profiles = ProfileBoth(*rival, champion);
  } catch (const CaseFailure& failure) {
    // The verdict stands without its explanation.
    explanation.differences.push_back(fmt::format("(not profiled: {})", failure.what()));
  }
  if (!rival) profiles = StoredProfiles(bench_, change.against.build, champion);
  explanation.operators = CompareOperators(profiles, *change.change);
  return explanation;
}

std::vector<Duel*> Rivals::Duels() {
  std::vector<Duel*> duels;
  for (auto& [role, rival] : rivals_) {
    for (std::optional<Duel>* duel : {&rival.warm, &rival.cold}) {
      if (*duel && rival.trouble.empty()) duels.push_back(&**duel);
    }
  }
  return duels;
}

std::vector<std::string> Rivals::Notes() const {
  std::vector<std::string> notes;
  for (const auto& [role, rival] : rivals_) {
    if (!rival.trouble.empty())
      notes.push_back(fmt::format("not paired with {}: {}", role, rival.trouble));
  }
  return notes;
}

}  // namespace nightbench
