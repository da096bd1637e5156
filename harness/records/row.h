#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/records/case.h"
#include "harness/records/metric.h"

namespace nightbench {

enum class Status {
  kPass,
  kFailAccuracy,
  kFailToRun,
  kModelFailToLoad,
  kDynamicSpecialized,
  kTimeout,
  kOom,
  kSkipped,
};

using Size = std::map<std::string, long>;

struct Check {
  std::string name;
  Size size;
  std::optional<double> error;  // Absent when the output was not finite.
  std::optional<double> reference_error;
  std::optional<double> limit;
  bool passed = false;
};

struct Accuracy {
  bool passed = false;
  std::optional<int> compiles;
  std::vector<Size> sizes_run;
  std::vector<Check> checks;
};

struct Operator {
  std::string name;
  std::string op;
  std::string implementation;
  std::string shape;
  double seconds = 0;
  std::optional<double> gflop;
};

// What is learned once for each build, case and host, outside the timed workers.
struct Inspection {
  std::optional<Accuracy> accuracy;  // Absent if the worker cannot check.
  std::vector<Operator> operators;
};

// An operator that got slower, or is implemented differently.
struct OperatorChange {
  std::string name;
  std::string op;
  std::string shape;
  std::optional<double> old_ms;  // Absent if the old build had no operator of this name.
  double new_ms = 0;
  std::string old_implementation;
  std::string new_implementation;
  bool reference_kernel = false;  // It has fallen to one of oneDNN's unoptimised kernels.
};

struct Explanation {
  std::vector<std::string> differences;
  std::vector<OperatorChange> operators;
  std::string history;  // Whether the stored figures show steps or a slope.
};

// The build that small losses are added up against.
struct Anchor {
  Reference reference;
  int age = 0;        // Nights since the row was last measured against it.
  double offset = 0;  // The sum of those nights' changes, each ln(new/old).
};

// An open finding's figure, measured again against its last good build.
struct Recheck {
  std::string finding;
  Metric metric = Metric::kLatency;
  Change change;
};

// The one result of a planned case. It holds all the evidence that findings are drawn from.
struct Row {
  std::string key;
  std::string night;
  Task task;      // As planned.
  Case executed;  // As the worker reported it.
  Status status = Status::kPass;
  std::optional<std::string> reason;
  bool expected = false;  // The config lists this failure.
  std::vector<std::string> notes;

  Figures figures;
  std::optional<std::array<double, 2>> speedup_interval;
  // Of the timed calls of all its workers. A percentile needs ten calls beyond it.
  std::optional<int> calls;
  std::optional<double> mean_ms;
  std::optional<double> p90_ms;
  std::optional<double> p99_ms;
  std::optional<double> max_ms;
  // From opening the model to the end of the first call, with no cache.
  std::optional<double> first_result_s;
  std::optional<double> baseline_first_result_s;
  std::optional<double> baseline_compile_s;
  std::optional<double> baseline_peak_rss_mb;
  std::map<std::string, double> compile_phases;
  std::optional<long> parameters;
  std::optional<double> gflop;
  std::optional<std::string> bf16;
  std::optional<Accuracy> accuracy;
  std::vector<Operator> operators;

  std::string host;
  std::string build;
  std::string baseline_build;
  std::string workload;
  std::string baseline_workload;
  std::vector<int> cpus;
  bool memory_bound = false;
  bool oversubscribed = false;
  int pairs = 0;
  int disturbed_pairs = 0;
  int contended_pairs = 0;
  double elapsed_s = 0;

  std::map<Metric, Change> metrics;  // Against the prior night.
  std::map<Metric, Change> drift;    // Against the anchors that were due.
  std::map<Metric, Anchor> anchors;
  std::vector<Recheck> rechecks;
  std::optional<Change> machine;  // The old build tonight against its own stored latency.
  bool unstable = false;
  std::map<Metric, Explanation> explanations;  // For each figure that moved.

  std::optional<double>& operator[](Metric metric) { return figures[metric]; }
  std::optional<double> operator[](Metric metric) const { return figures[metric]; }
};

// A row for the task with no figures.
Row BlankRow(const Task& task, Status status = Status::kPass,
             std::optional<std::string> reason = std::nullopt);

inline bool Failed(const Row& row) {
  return row.status != Status::kPass && row.status != Status::kSkipped;
}

inline constexpr const char* kBusyHostNote =
    "the host was busy: its calls waited for other work, so its times are too long";

// Whether the host had other work during much of these rows' time.
bool HostWasBusy(std::span<const Row> rows);

// Runtimes mean different things by a compile. For a row that sets two side by side, and is not
// stored, this makes both compile times the time to the first result.
void PutCompilesOnOneClock(Row& row);

// The row's figure, for later nights to compare with.
Reference AsReference(const Row& row, Metric metric);

// The row's own comparison, which is that of its latency; none for a row that did not pass.
const Change* Headline(const Row& row);

// That comparison's verdict, unless the tail is worse: `unchanged` holds for slow calls too.
Verdict VerdictOf(const Row& row);

// Whether a metric has moved only as far as the one that it adds to.
bool OnlyFollows(const std::map<Metric, Change>& changes, Metric metric);

}  // namespace nightbench
