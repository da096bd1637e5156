#include <fmt/format.h>

#include "harness/bisect/searches.h"
#include "harness/measure/measure.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

// A failure that shows in this many runs out of as many is taken to show always.
constexpr int kRunsToTrust = 4;
// One that shows in a third of runs hides from this many twice in a thousand times.
constexpr int kRunsIfFlaky = 15;
constexpr const char* kBuildFailure = "fail_to_build";

struct Health {
  std::string failure;  // Its kind; empty if every run passed.
  std::string reason;
  int runs = 0;

  std::string Describe() const { return fmt::format("{}: {}", failure, reason); }
};

// A build passes only if it passes every time.
Health Examine(BisectState& state, size_t index, int runs) {
  constexpr double kBriefPairS = 0.01;
  const std::string activity = "running " + state.NameOf(index);
  Job job;
  try {
    job = state.Make(index);
  } catch (const BuildFailure& failure) {
    return {kBuildFailure, failure.what(), 1};
  }
  job.task.pair_s = kBriefPairS;
  for (int run = 1; run <= runs; ++run) {
    state.Step(activity);
    History nothing_cached;
    const MeasureContext& given = state.context();
    const Row row = MeasureRow({.machine = given.machine,
                                .history = nothing_cached,
                                .night = given.night,
                                .check = given.check,
                                .deadline = given.deadline},
                               job);
    if (row.status == Status::kPass) continue;
    state.Step(activity);
    return {Name(row.status), row.reason.value_or(""), run};
  }
  return {"", "", runs};
}

bool FailsAlways(BisectState& state, size_t index, const Health& first) {
  if (first.runs > 1) return false;
  for (int run = 1; run < kRunsToTrust && first.failure != kBuildFailure; ++run) {
    if (Examine(state, index, 1).failure.empty()) return false;
  }
  return true;
}

Span Narrow(BisectState& state, Span span, const std::string& failure, bool begins, int runs) {
  const auto share_up_to = [&](size_t index) {
    return static_cast<double>(index - span.good) / static_cast<double>(span.bad - span.good);
  };
  while (const auto probe = state.Choose(span, share_up_to)) {
    state.Suspect(span);
    const Health health = Examine(state, *probe, runs);
    if (health.failure.empty() || health.failure == failure) {
      (health.failure.empty() == begins ? span.good : span.bad) = *probe;
    } else {
      // Another failure may hide the one that is sought.
      state.Skip(*probe, health.reason);
    }
  }
  return span;
}

}  // namespace

bool SearchForFailure(BisectState& state, int tries) {
  const Span whole = state.Whole();
  const Health oldest = Examine(state, whole.good, tries);
  const Health newest = Examine(state, whole.bad, tries);
  if (oldest.failure.empty() && newest.failure.empty()) return false;
  if (!oldest.failure.empty() && !newest.failure.empty()) {
    throw SearchStopped(Conclusion::kInconclusive, "both ends fail; the older: " + oldest.reason);
  }
  const bool begins = oldest.failure.empty();
  const Health& symptom = begins ? newest : oldest;
  const bool always = FailsAlways(state, begins ? whole.bad : whole.good, symptom);

  for (int runs = always ? 1 : kRunsIfFlaky;; runs = kRunsIfFlaky) {
    const Span found = Narrow(state, whole, symptom.failure, begins, runs);
    const size_t passing = begins ? found.good : found.bad;
    const size_t failing = begins ? found.bad : found.good;
    const int passes = symptom.failure == kBuildFailure ? 1 : std::max(runs, kRunsToTrust);
    const Health confirmed = Examine(state, failing, kRunsIfFlaky);
    if (confirmed.failure == symptom.failure && Examine(state, passing, passes).failure.empty()) {
      state.Blame(found).failure = (begins ? "begins " : "ends ") + confirmed.Describe();
      return true;
    }
    if (runs == kRunsIfFlaky) {
      throw SearchStopped(Conclusion::kInconclusive,
                          fmt::format("the failure comes and goes, also around {}: {}",
                                      state.NameOf(found.bad), symptom.Describe()));
    }
  }
}

}  // namespace nightbench
