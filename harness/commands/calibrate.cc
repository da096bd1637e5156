#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/base/files.h"
#include "harness/commands/arguments/case.h"
#include "harness/commands/arguments/config.h"
#include "harness/commands/scratch.h"
#include "harness/measure/measure.h"
#include "harness/measure/pair_series.h"
#include "harness/records/json.h"
#include "harness/report/figures.h"
#include "harness/report/terminal/table.h"
#include "harness/statistics/sequential.h"
#include "harness/statistics/summary.h"

namespace nightbench {
namespace {

using nlohmann::json;

constexpr int kMaxTrials = 10'000;
constexpr int kRowsOfALargeSuite = 100;

struct Tally {
  std::vector<Change> trials;
  std::vector<double> pairs;  // Each ln(new/old).
  std::vector<Pair> samples;
  int pairs_taken = 0;
  double seconds = 0;

  int Count(Verdict verdict) const { return std::ranges::count(trials, verdict, &Change::verdict); }
};

void RunTrial(Scratch& scratch, const Job& job, const Build& old_build, Tally& tally) {
  ++scratch.night.number;
  const Row row =
      MeasureRow(scratch.context, job,
                 HistoryOf({old_build, {}}, std::array{Metric::kLatency, Metric::kTail}));
  if (row.status != Status::kPass) throw HarnessError("a trial failed: " + row.reason.value_or(""));
  tally.trials.emplace_back(*Headline(row)).verdict = VerdictOf(row);
  tally.seconds += row.elapsed_s;
  tally.pairs_taken += row.pairs;
  // Verdicts drop the occasional disturbed pair, so it is no part of the noise that they face.
  const bool occasional = 2 * row.disturbed_pairs < row.pairs;
  for (const auto& [series, pair] : scratch.history.Pairs(scratch.night)) {
    const auto ratio = LogRatio(pair, Metric::kLatency);
    if (!ratio || (pair.disturbed && occasional)) continue;
    tally.pairs.push_back(*ratio);
    tally.samples.push_back(pair);
  }
  scratch.progress.Advance();
}

// As in a night, the old side runs from the archive, so that any bias of that shows here.
Build ArchivedCopy(Machine& machine, const Archive& archive, const Job& job) {
  try {
    const Build build = IdentifyBuild(machine, job);
    archive.Store(*build.whole);
    return MakeBuild(archive.Find(build).value_or(build.program));
  } catch (const CaseFailure& failure) {
    throw HarnessError(std::string("the case does not run: ") + failure.what());
  }
}

// The two kinds of trial take turns, so that both meet the same noise.
std::pair<Tally, Tally> RunTrials(const Job& job, int trials, double slowdown) {
  const TemporaryFolder results;
  Scratch scratch("calibration", size_t{2} * trials, results.path());
  scratch.context.check = false;
  scratch.context.must_pair = true;
  const Build old_build = ArchivedCopy(scratch.machine, ArchiveIn(results.path()), job);
  Job slowed = job;
  slowed.build.program.environment["NIGHTBENCH_EXTRA_WORK"] = fmt::to_string(slowdown);
  Tally same, planted;
  for (int trial = 0; trial < trials; ++trial) {
    RunTrial(scratch, job, old_build, same);
    RunTrial(scratch, slowed, old_build, planted);
  }
  return {same, planted};
}

json Tabulate(const std::string& name, const Tally& tally, Table& table) {
  const double trials = tally.trials.size();
  json entry = {{"trials", tally.trials.size()},
                {"mean_change", std::expm1(Mean(tally.pairs))},
                {"pair_deviation", Deviation(tally.pairs)},
                {"pairs_per_trial", tally.pairs_taken / trials},
                {"seconds_per_trial", tally.seconds / trials}};
  std::vector<std::string> cells = {name, FormatCount(tally.trials.size())};
  for (Verdict verdict :
       {Verdict::kSlower, Verdict::kFaster, Verdict::kUnchanged, Verdict::kInconclusive}) {
    entry[Name(verdict)] = tally.Count(verdict);
    cells.push_back(FormatCount(tally.Count(verdict)));
  }
  cells.insert(cells.end(),
               {FormatPercent(entry["mean_change"].get<double>()),
                FormatNumber(100 * Deviation(tally.pairs), "%"),
                FormatNumber(tally.pairs_taken / trials), FormatNumber(tally.seconds / trials)});
  table.Add(cells);
  return entry;
}

// What a row would take at some resolutions, with the noise that these trials met.
json CostsOf(const Tally& same, double asked, Table& table) {
  std::vector<const Pair*> pairs;
  pairs.reserve(same.samples.size());
  for (const Pair& pair : same.samples) pairs.push_back(&pair);
  const PairNoise noise = NoiseOf(pairs);
  json costs = json::array();
  for (const double resolution : std::set<double, std::greater<>>{5, 3, 2, 1, 0.5, asked}) {
    const Bands bands = BandsFor(Metric::kLatency, 1, resolution);
    const Effort screen = CheapestEffort(noise, bands, bands.same, kScreenErrorLevel);
    const Effort confirm =
        CheapestEffort(noise, bands, resolution / 100 - bands.change, kNightErrorLevel);
    const double loss_s = screen.seconds * kScreenPairs / screen.pairs + confirm.seconds;
    const bool is_possible = screen.suffices && confirm.suffices;
    costs.push_back({{"resolution", resolution},
                     {"possible", is_possible},
                     {"unchanged", {{"pairs", screen.pairs}, {"seconds", screen.seconds}}},
                     {"loss", {{"pairs", kScreenPairs + confirm.pairs}, {"seconds", loss_s}}}});
    table.Add({fmt::format("{}%", resolution), FormatCount(screen.pairs),
               FormatDuration(screen.seconds), FormatCount(kScreenPairs + confirm.pairs),
               FormatDuration(loss_s), is_possible ? "" : "too noisy for this"});
  }
  return costs;
}

ExitStatus Calibrate(const Arguments& arguments) {
  const int trials = arguments.Count("--trials", kMaxTrials).value_or(10);
  Request request = RequestFrom(arguments);
  const double percent = arguments.Positive("--slowdown").value_or(request.task.resolution);
  request.against = "none";
  request.from_config = true;
  request.task.subject.model = arguments.Text("--model").value_or("rexnet_100");
  request.task.placement.threads = arguments.Has("--threads") ? ThreadsFrom(arguments) : 1;
  const Config config = BuiltConfigFrom(arguments, request);
  const Job job = Planner(config).Plan(request);
  if (config.backends.at(job.task.subject.backend).runtime == Runtime::kPython) {
    throw UsageError(
        "only a native worker can plant a slowdown, or one of yours that does likewise");
  }

  const auto [same, planted] = RunTrials(job, trials, percent / 100);
  const auto smallest = [&](double error_level) {
    return SmallestVisibleChange(same.pairs, BandsFor(Metric::kLatency, 1, job.task.resolution),
                                 error_level);
  };
  const double alone = smallest(kNightErrorLevel);
  const double in_suite = smallest(kNightErrorLevel * kGroupSize / kRowsOfALargeSuite);
  const int false_alarms = same.Count(Verdict::kSlower);
  const int caught = planted.Count(Verdict::kSlower);

  Table table({"new build", ">trials", ">slower", ">faster", ">unchanged", ">inconclusive",
               ">mean change", ">pair deviation", ">pairs a trial", ">s a trial"});
  Table costs(
      {">resolution", ">pairs if unchanged", ">time", ">pairs for a loss", ">time", "note"});
  const json document = {
      {"resolution", job.task.resolution},
      {"costs", CostsOf(same, job.task.resolution, costs)},
      {"case", job.task.subject},
      {"slowdown", percent / 100},
      {"same", Tabulate("the same", same, table)},
      {"planted", Tabulate(fmt::format("{}% more work", percent), planted, table)},
      {"false_alarm_rate", 1.0 * false_alarms / trials},
      {"detection_rate", 1.0 * caught / trials},
      {"smallest_visible_change", alone},
      {"smallest_visible_change_in_100_rows", in_suite}};
  arguments.Print(
      document,
      fmt::format("{}\n\n{}\nFalse alarms: {} of {}. Planted slowdowns caught: {} of {}.\n"
                  "With this noise, the smallest slowdown caught 19 times in 20 is {:.1f}%, and "
                  "{:.1f}% in a suite of {} rows.\n\nAt most, 19 times in 20, a row takes:\n\n{}",
                  Key(job.task.subject), table.Format(), false_alarms, trials, caught, trials,
                  100 * alone, 100 * in_suite, kRowsOfALargeSuite, costs.Format()));
  return ExitStatus::kClean;
}

}  // namespace

Subcommand CalibrateSubcommand() {
  return {"calibrate",
          "Measure this host's false-alarm rate, and the smallest change that it can see",
          "calibrate --trials 20",
          CaseOptions({{"--model", "MODEL", "rexnet_100 by default"},
                       {"--trials", "N", "Of each kind: the same build, and a slowed one (10)"},
                       {"--slowdown", "PERCENT",
                        "The extra work planted in the slowed build; the resolution by default"},
                       {"--threads", "N", "A count or max; 1 by default, and then batch 1"}}),
          Calibrate};
}

}  // namespace nightbench
