#include <nlohmann/json.hpp>
#include <set>

#include "harness/base/text.h"
#include "harness/commands/arguments/case.h"
#include "harness/commands/arguments/config.h"
#include "harness/commands/scratch.h"
#include "harness/findings/compare.h"
#include "harness/measure/measure.h"
#include "harness/placement/index_list.h"
#include "harness/records/json.h"
#include "harness/report/data.h"
#include "harness/report/figures.h"
#include "harness/report/terminal/table.h"
#include "harness/report/terminal/text.h"

namespace nightbench {
namespace {

// A range takes every count, unless the list was doubling as it reached it: "1,2,4..max".
std::set<int> ParseThreadCounts(const std::string& list, int most) {
  const auto count = [&](std::string_view text) {
    return Lowercase(Trim(text)) == "max" ? most : ParseCount("--threads", text, kMaxThreads);
  };
  std::set<int> counts;
  int previous = 0;
  const std::string dotted = Replace(list, "-", "..");  // As a list of CPUs has its ranges.
  for (std::string_view part : Split(dotted, ',')) {
    const size_t dots = part.find("..");
    const int first = count(part.substr(0, dots));
    const int last = dots == std::string_view::npos ? first : count(part.substr(dots + 2));
    if (last < first && last != most) throw UsageError("--threads has a range that runs backwards");
    const bool doubling = first > 2 && first == 2 * previous;
    for (int at = first; at < last; at = doubling ? 2 * at : at + 1) counts.insert(at);
    counts.insert(previous = last);
  }
  return counts;
}

// Scaling is measured from the first point that passed.
void PrintScaling(const Arguments& arguments, const Outcome& outcome) {
  nlohmann::json document = AsJson(outcome);
  Table table({">threads", "CPUs", "status", ">latency ms", ">samples/s", ">scaling", ">efficiency",
               ">over " + outcome.rows.front().task.baseline, "note"});
  const Row* first = nullptr;
  for (size_t i = 0; i < outcome.rows.size(); ++i) {
    const Row& row = outcome.rows[i];
    std::optional<double> throughput, scaling, efficiency;
    if (row[Metric::kLatency]) {
      if (!first) first = &row;
      throughput = 1e3 * row.executed.batch.value_or(1) / *row[Metric::kLatency];
      scaling = *(*first)[Metric::kLatency] / *row[Metric::kLatency];
      efficiency = *scaling * first->executed.threads / row.executed.threads;
    }
    for (const auto& [name, value] :
         {std::pair("throughput", throughput), std::pair("scaling", scaling),
          std::pair("efficiency", efficiency)}) {
      document["rows"][i][name] = value ? nlohmann::json(*value) : nlohmann::json();
    }
    table.Add({FormatCount(row.executed.threads), FormatIndexList(row.cpus), Name(row.status),
               FormatNumber(row[Metric::kLatency]), FormatNumber(throughput),
               FormatNumber(scaling, "x"), efficiency ? FormatNumber(100 * *efficiency, "%") : "",
               FormatNumber(row[Metric::kSpeedup], "x"),
               row.oversubscribed ? "oversubscribed" : ""});
  }
  Case common = outcome.rows.front().executed;
  common.threads = 0;
  arguments.Print(document,
                  Printable(Key(common)) + "\n\n" + table.Format() + FormatNotes(outcome.rows));
}

std::vector<Row> Measure(const Arguments& arguments, const std::vector<Job>& jobs) {
  Scratch scratch("sweep of " + jobs.front().task.subject.model, jobs.size());
  scratch.context.check = !arguments.Has("--no-check");
  std::vector<Row> rows;
  for (const Job& job : jobs) {
    rows.push_back(MeasureRow(scratch.context, job));
    if (arguments.Has("--against")) PutCompilesOnOneClock(rows.back());
    scratch.progress.Advance();
  }
  return rows;
}

ExitStatus Sweep(const Arguments& arguments) {
  Request request = RequestFrom(arguments);
  const Config config = BuiltConfigFrom(arguments, request);
  Planner planner(config);
  const int most = planner.Plan(request).placement.threads;
  std::vector<Job> jobs;
  for (int threads : ParseThreadCounts(arguments.Text("--threads").value_or("1,2,4..max"), most)) {
    request.task.placement.threads = threads;
    jobs.push_back(planner.Plan(request));
  }
  if (arguments.Has("--dry-run")) {
    arguments.Print(AsJson(jobs), FormatPlan(jobs));
    return ExitStatus::kClean;
  }
  const Outcome outcome = OutcomeOf(Measure(arguments, jobs));
  PrintScaling(arguments, outcome);
  return ExitStatusOf(outcome);
}

}  // namespace

Subcommand SweepSubcommand() {
  return {"sweep", "Time one case at several thread counts, with a fixed batch",
          "sweep rexnet_100 --batch 16 --threads 1,2,4..max",
          CaseOptions({kModelOption,
                       {"--threads", "LIST", "Counts and ranges; 1,2,4..max by default"},
                       kAgainstOption,
                       kBuildOption,
                       kNoCheckOption,
                       kDryRunOption}),
          Sweep};
}

}  // namespace nightbench
