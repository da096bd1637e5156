#include "harness/measure/inspect.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "harness/base/text.h"
#include "harness/statistics/change_points.h"

namespace nightbench {
namespace {

// oneDNN names them "ref:any", "ref_int8:any" and so on.
bool IsReferenceKernel(const std::string& implementation) {
  return std::ranges::any_of(Split(implementation, ':'), [](std::string_view part) {
    return part == "ref" || part.starts_with("ref_");
  });
}

void KeepBest(const std::vector<Operator>& pass, std::vector<Operator>& best) {
  if (best.size() != pass.size()) best = pass;
  for (size_t i = 0; i < pass.size(); ++i)
    best[i].seconds = std::min(best[i].seconds, pass[i].seconds);
}

std::string InspectionKey(const MeasureContext& context, const Side& side) {
  return fmt::format("{} {} {}", Key(side.launch().subject), side.first_load().workload,
                     context.night.host.fingerprint);
}

std::string DescribeFailedChecks(const Accuracy& accuracy) {
  std::vector<std::string> failed;
  for (const Check& check : accuracy.checks) {
    if (check.passed) continue;
    std::string text = check.name + ": ";
    text += check.error ? fmt::format("error {:.3g}", *check.error) : "the output is not finite";
    if (check.reference_error)
      text += fmt::format(", reference error {:.3g}", *check.reference_error);
    if (check.limit) text += fmt::format(", limit {:.3g}", *check.limit);
    failed.push_back(text);
  }
  return failed.empty() ? "the worker's check failed" : fmt::to_string(fmt::join(failed, "; "));
}

Inspection Inspect(const MeasureContext& context, const Side& side, Runner& runner) {
  constexpr int kCallsToShow = 3;
  const std::string key = InspectionKey(context, side);
  const auto stored = context.history.FindInspection(side.build().id, key);
  // A check of the user's own may go by files that only it reads, or by none.
  const Program& program = side.build().program;
  if (stored && (program.native || program.lists_modules)) return *stored;
  Inspection inspection = stored.value_or(Inspection());
  if (!stored && (context.profile || context.for_later)) {
    inspection.operators = runner.Profile(context.profile ? kCallsToShow : 1);
  }
  if (context.check) inspection.accuracy = runner.Check();
  if (context.for_later && (!inspection.accuracy || inspection.accuracy->passed)) {
    context.history.Save(side.build().id, key, inspection);
  }
  return inspection;
}

}  // namespace

void Examine(const MeasureContext& context, const Side& side, Runner& runner, Row& row) {
  const Loaded& loaded = side.first_load();
  row.executed.batch = loaded.executed.batch;
  row.executed.seq = loaded.executed.seq;
  row.parameters = loaded.parameters;
  row.gflop = loaded.gflop;
  row.bf16 = loaded.bf16;
  row.workload = loaded.workload;
  const Binding binding = runner.ReadBinding();
  row.cpus = binding.cpus;
  row.memory_bound = binding.memory_bound;
  std::ranges::copy(binding.problems, std::back_inserter(row.notes));

  if (!context.save_outputs.empty()) runner.SaveOutputs(context.save_outputs);
  Inspection inspection = Inspect(context, side, runner);
  row.accuracy = inspection.accuracy;
  if (context.profile) row.operators = std::move(inspection.operators);
  if (row.accuracy && !row.accuracy->passed) {
    throw CaseFailure(Status::kFailAccuracy, DescribeFailedChecks(*row.accuracy));
  }

  const bool dynamic = row.executed.shape == "dynamic";
  if (!row.accuracy) {
    row.notes.emplace_back(dynamic ? "accuracy was not checked, and only one size ran"
                                   : "accuracy was not checked");
  } else if (dynamic && row.accuracy->compiles > 1) {
    row.notes.push_back(
        fmt::format("other sizes made it compile {} times", *row.accuracy->compiles));
  }
  if (context.profile && row.operators.empty()) row.notes.emplace_back("the worker cannot profile");
}

Profiles StoredProfiles(const MeasureContext& context, const std::string& old_build,
                        const Side& new_side) {
  const auto operators = [&](const std::string& build) {
    const auto stored = context.history.FindInspection(build, InspectionKey(context, new_side));
    return stored ? stored->operators : std::vector<Operator>();
  };
  return {operators(old_build), operators(new_side.build().id)};
}

Profiles ProfileBoth(Side& old_side, Side& new_side) {
  constexpr int kPasses = 2;
  constexpr int kCalls = 2;
  Profiles profiles;
  // One worker at a time, as the two may not fit in memory.
  for (int pass = 0; pass < kPasses; ++pass) {
    KeepBest(new_side.Start().runner->Profile(kCalls), profiles.new_operators);
    if (profiles.new_operators.empty()) break;
    KeepBest(old_side.Start().runner->Profile(kCalls), profiles.old_operators);
  }
  return profiles;
}

std::vector<OperatorChange> CompareOperators(const Profiles& profiles, double loss) {
  constexpr size_t kMostListed = 20;
  constexpr double kLeastSlowdown = 0.1;  // One operator's time is far noisier than the model's.
  constexpr double kLeastShare = 0.02;
  if (profiles.old_operators.empty()) return {};
  // Operators of different kinds may share a name.
  std::map<std::pair<std::string, std::string>, const Operator*> by_name;
  double total = 0;
  for (const Operator& before : profiles.old_operators) {
    by_name[{before.name, before.op}] = &before;
    total += before.seconds;
  }

  std::vector<OperatorChange> changes;
  for (const Operator& now : profiles.new_operators) {
    const Operator* before = by_name[{now.name, now.op}];
    const double old_seconds = before ? before->seconds : 0;
    const double lost = now.seconds - old_seconds;
    const bool slower =
        loss > 0 && lost > kLeastSlowdown * old_seconds && lost > kLeastShare * loss * total;
    const std::string old_implementation = before ? before->implementation : "";
    const bool reference =
        IsReferenceKernel(now.implementation) && !IsReferenceKernel(old_implementation);
    if (!slower && !reference && (!before || old_implementation == now.implementation)) continue;
    changes.push_back({now.name, now.op, now.shape,
                       before ? std::optional(1e3 * old_seconds) : std::nullopt, 1e3 * now.seconds,
                       old_implementation, now.implementation, reference});
  }
  std::ranges::stable_sort(changes, std::greater(), [](const OperatorChange& change) {
    return std::pair(change.reference_kernel, change.new_ms - change.old_ms.value_or(0));
  });
  changes.resize(std::min(changes.size(), kMostListed));
  return changes;
}

std::string DescribeHistory(const Series& series, Metric metric, double tonight) {
  const auto stored = series.values.find(metric);
  if (stored == series.values.end()) return "";
  std::vector<double> values = stored->second;
  values.push_back(tonight);
  const Trend trend = FindTrend(values);
  if (trend.flat()) return "";
  if (trend.slope != 0) {
    return fmt::format("a steady {:+.2f}% a night over {} nights, with no one night to blame",
                       100 * std::expm1(trend.slope), values.size());
  }
  std::vector<std::string> nights;
  nights.reserve(trend.steps.size());
  const size_t without_figure = series.nights.size() - stored->second.size();
  for (size_t step : trend.steps) nights.push_back(series.nights.at(without_figure + step));
  return fmt::format("the level changed on {}", fmt::join(nights, " and on "));
}

}  // namespace nightbench
