#include "harness/base/csv.h"
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include "harness/placement/index_list.h"
#include "harness/records/json.h"
#include "harness/report/formats/formats.h"

namespace nightbench {
namespace {

using nlohmann::json;

std::string CsvCell(const json& value) {
  if (value.is_null()) return "";
  return value.is_string() ? CsvText(value.get_ref<const std::string&>()) : value.dump();
}

}  // namespace

ReportFiles CsvFormat(const Publication& night) {
  static constexpr std::array kColumns = {
      "night",          "model",         "backend",       "precision",   "shape",
      "threads",        "batch",         "seq",           "status",      "latency_ms",
      "baseline_ms",    "speedup",       "compile_s",     "peak_rss_mb", "verdict",
      "change",         "interval_low",  "interval_high", "paired",      "speedup_change",
      "compile_change", "memory_change", "pairs",         "cpus",        "bf16",
      "parameters",     "gflop",         "build",         "host",        "reason",
      "name",           "calls",         "mean_ms",       "p90_ms",      "p99_ms",
      "max_ms",         "tail_ms",       "tail_change"};
  std::string csv = fmt::format("{}\n", fmt::join(kColumns, ","));
  for (const Row& row : night.outcome.rows) {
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
  return {{"rows.csv", csv}};
}

}  // namespace nightbench
