#include "harness/upstream/formats.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "harness/base/csv.h"
#include "harness/base/text.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

// The first word for a status is the one that is written.
const std::vector<std::pair<std::string, Status>> kStatusWords = {
    {"pass", Status::kPass},
    {"pass_due_to_skip", Status::kPass},
    {"fail_accuracy", Status::kFailAccuracy},
    {"eager_two_runs_differ", Status::kFailAccuracy},
    {"fail_to_run", Status::kFailToRun},
    {"fail_to_run", Status::kDynamicSpecialized},
    {"eager_fail_to_run", Status::kFailToRun},
    {"eager_1st_run_fail", Status::kFailToRun},
    {"eager_2nd_run_fail", Status::kFailToRun},
    {"warmup_failed", Status::kFailToRun},
    {"infra_error", Status::kFailToRun},
    {"infra_error", Status::kSkipped},
    {"0.0000", Status::kFailToRun},
    {"model_fail_to_load", Status::kModelFailToLoad},
    {"timeout", Status::kTimeout},
    {"OOM", Status::kOom},
    {"eager_1st_run_OOM", Status::kOom},
    {"eager_2nd_run_OOM", Status::kOom},
};

std::string StatusWord(const Row& row) {
  if (row.status == Status::kPass && !row.accuracy) return "pass_due_to_skip";
  return std::ranges::find(kStatusWords, row.status, [](const auto& word) { return word.second; })
      ->first;
}

std::string Decimal(std::optional<double> value) {
  return value ? fmt::format("{:.6f}", *value) : "";
}

std::string Memory(std::optional<double> megabytes) {
  return Decimal(megabytes.value_or(0) / kUpstreamMemoryUnitMb);
}

std::string Significant(std::optional<double> value, double unit = 1) {
  return value ? fmt::format("{:.9g}", *value * unit) : "";
}

std::string Batch(std::optional<int> batch) { return batch ? std::to_string(*batch) : ""; }

std::string FileWord(std::string word) {
  std::ranges::replace_if(word, [](unsigned char c) { return !std::isalnum(c) && c != '_'; }, '-');
  return word;
}

}  // namespace

std::string UpstreamHeader(Scenario scenario) {
  return fmt::format(
      "dev,name,batch_size,{},calls_captured,unique_graphs,graph_breaks,unique_graph_breaks,"
      "autograd_captures,autograd_compiles,cudagraph_skips\n",
      scenario == Scenario::kAccuracy ? "accuracy"
                                      : "speedup,abs_latency,compilation_latency,"
                                        "compression_ratio,eager_peak_mem,dynamo_peak_mem");
}

std::string UpstreamLine(Scenario scenario, const Row& row) {
  const bool passed = row.status == Status::kPass;
  int batch = passed ? row.executed.batch.value_or(1) : 0;
  std::string figures = "0.000000,0.000000,0,0,0,0";
  if (scenario == Scenario::kAccuracy) {
    if (row.accuracy) batch = row.executed.batch.value_or(1);
    figures = StatusWord(row);
  } else if (passed) {
    const double ratio =
        row[Metric::kMemory] > 0 ? row.baseline_peak_rss_mb.value_or(0) / *row[Metric::kMemory] : 0;
    figures =
        fmt::format("{},{},{},{},{},{}", Decimal(row[Metric::kSpeedup]),
                    Decimal(row[Metric::kLatency]), Decimal(row[Metric::kCompile]), Decimal(ratio),
                    Memory(row.baseline_peak_rss_mb), Memory(row[Metric::kMemory]));
  }
  return fmt::format("cpu,{},{},{},0,{},0,0,0,0,0\n", CsvText(row.executed.model), batch, figures,
                     passed && row.accuracy ? row.accuracy->compiles.value_or(0) : 0);
}

std::string TimingLine(const Row& row) {
  const auto rounded = [](double seconds) { return std::round(seconds * 1e5) / 1e5; };
  std::string line = "TIMING:";
  for (const auto& [phase, seconds] : row.compile_phases) {
    line += fmt::format(" {}:{}", FileWord(phase), rounded(seconds));
  }
  if (row[Metric::kCompile]) {
    line += fmt::format(" entire_frame_compile:{0} total_wall_time:{0}",
                        rounded(*row[Metric::kCompile]));
  }
  return line + "\n";
}

const std::vector<std::string>& ComparisonColumns() {
  static const std::vector<std::string> kColumns = {"name",
                                                    "batch_size_new",
                                                    "speed_up_new",
                                                    "inductor_new",
                                                    "eager_new",
                                                    "compilation_latency_new",
                                                    "batch_size_old",
                                                    "speed_up_old",
                                                    "inductor_old",
                                                    "eager_old",
                                                    "compilation_latency_old",
                                                    "Ratio Speedup(New/old)",
                                                    "Eager Ratio(old/new)",
                                                    "Inductor Ratio(old/new)",
                                                    "Compilation_latency_Ratio(old/new)"};
  return kColumns;
}

std::vector<std::string> ComparisonCells(const Row& row) {
  const auto change = [&](Metric metric) {
    return row.metrics.contains(metric) ? row.metrics.at(metric) : Change();
  };
  std::vector<std::string> cells = {row.executed.model};
  for (auto side : {&Change::new_value, &Change::old_value}) {
    const bool known = side == &Change::new_value || change(Metric::kLatency).change;
    const auto figure = [&](Metric metric, double unit) {
      return known ? Significant(change(metric).*side, unit) : "";
    };
    cells.insert(cells.end(), {known ? Batch(Failed(row) ? 0 : row.executed.batch) : "",
                               figure(Metric::kSpeedup, 1), figure(Metric::kLatency, 1e-3),
                               figure(Metric::kBaseline, 1e-3), figure(Metric::kCompile, 1)});
  }
  for (Metric metric : {Metric::kSpeedup, Metric::kBaseline, Metric::kLatency, Metric::kCompile}) {
    std::optional<double> ratio = change(metric).change;
    if (ratio) ratio = std::round(100 * std::pow(1 + *ratio, metric == Metric::kSpeedup ? 1 : -1));
    cells.push_back(Significant(ratio, 0.01));
  }
  return cells;
}

std::string ComparisonCsv(std::span<const Row> rows) {
  std::multimap<std::string, std::string> lines;
  for (const Row& row : rows) {
    std::vector<std::string> cells = ComparisonCells(row);
    cells[0] = CsvText(cells[0]);
    lines.emplace(Lowercase(row.key), fmt::format("{}\n", fmt::join(cells, ",")));
  }
  std::string csv = fmt::format("{}\n", fmt::join(ComparisonColumns(), ","));
  for (const auto& [key, line] : lines) csv += line;
  return csv;
}

std::map<std::filesystem::path, std::string> UpstreamFiles(std::span<const Row> rows) {
  std::map<std::string, std::vector<Row>> groups;
  for (const Row& row : rows) {
    const Case& of = row.task.subject;
    groups[fmt::format("{}_{}_threads/{}_{}_inference_cpu_", FileWord(of.shape), of.threads,
                       FileWord(of.backend),
                       of.precision == "fp32" ? "float32" : FileWord(of.precision))]
        .push_back(row);
  }
  std::map<std::filesystem::path, std::string> files;
  for (auto& [stem, group] : groups) {
    std::ranges::sort(group, {}, &Row::key);
    for (const auto& [scenario, name] : {std::pair(Scenario::kPerformance, "performance.csv"),
                                         std::pair(Scenario::kAccuracy, "accuracy.csv")}) {
      std::string& csv = files[stem + name] = UpstreamHeader(scenario);
      for (const Row& row : group) csv += UpstreamLine(scenario, row);
    }
    files[stem + "comparison.csv"] = ComparisonCsv(group);
  }
  return files;
}

std::string BackendFromUpstream(const std::string& name) {
  if (name == "inductor") return "torch-inductor";
  return name == "aot_inductor" ? "torch-aoti" : name;
}

std::optional<Status> StatusFromUpstream(const std::string& word) {
  for (const auto& [known, status] : kStatusWords) {
    if (Lowercase(known) == Lowercase(word)) return status;
  }
  return std::nullopt;
}

}  // namespace nightbench
