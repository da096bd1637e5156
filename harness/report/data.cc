#include "harness/report/data.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "harness/base/csv.h"
#include "harness/placement/index_list.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

using nlohmann::json;

std::string CsvCell(const json& value) {
  if (value.is_null()) return "";
  return value.is_string() ? CsvText(value.get_ref<const std::string&>()) : value.dump();
}

}  // namespace

json AsJson(const Outcome& outcome) {
  json document = {{"rows", outcome.rows}, {"findings", outcome.findings}};
  for (Metric metric : kMetrics) {
    json& entry = document["geomean"][Name(metric)];
    if (const auto geomean = GeomeanOf(outcome.rows, metric)) {
      entry = {{"rows", geomean->rows},
               {"old", geomean->old_value},
               {"new", geomean->new_value},
               {"change", geomean->change}};
    }
  }
  if (outcome.night) (document["night"] = *outcome.night).erase("findings");
  return document;
}

json AsJson(const Job& job) {
  Row planned = BlankRow(job.task, Status::kSkipped, "dry run");
  planned.cpus = job.placement.cpus;
  planned.oversubscribed = job.placement.oversubscribed;
  planned.notes = job.placement.notes;
  planned.gflop = job.gflop;
  json row = planned;
  row["placement"] = job.placement;
  return row;
}

json AsJson(const std::vector<Job>& jobs) {
  json document = {{"rows", json::array()}, {"findings", json::array()}};
  for (const Job& job : jobs) document["rows"].push_back(AsJson(job));
  return document;
}

std::string FormatCsv(const std::vector<Row>& rows) {
  static constexpr std::array kColumns = {
      "night",          "model",         "backend",       "precision",   "shape",
      "threads",        "batch",         "seq",           "status",      "latency_ms",
      "baseline_ms",    "speedup",       "compile_s",     "peak_rss_mb", "verdict",
      "change",         "interval_low",  "interval_high", "paired",      "speedup_change",
      "compile_change", "memory_change", "pairs",         "cpus",        "bf16",
      "parameters",     "gflop",         "build",         "host",        "reason"};
  std::string csv = fmt::format("{}\n", fmt::join(kColumns, ","));
  for (const Row& row : rows) {
    json fields = row;
    fields["cpus"] = FormatIndexList(row.cpus);
    fields["interval_low"] = json(fields["interval"])[0];
    fields["interval_high"] = json(fields["interval"])[1];
    for (const std::string& metric : Names<Metric>()) {
      fields[metric + "_change"] = fields["metrics"][metric]["change"];
    }
    std::vector<std::string> cells;
    cells.reserve(kColumns.size());
    for (const char* column : kColumns) cells.push_back(CsvCell(fields[column]));
    csv += fmt::format("{}\n", fmt::join(cells, ","));
  }
  return csv;
}

}  // namespace nightbench
