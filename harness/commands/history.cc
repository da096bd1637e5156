#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "harness/base/text.h"
#include "harness/commands/arguments/config.h"
#include "harness/records/json.h"
#include "harness/report/figures.h"
#include "harness/report/short_names.h"
#include "harness/report/terminal/table.h"
#include "harness/report/trace.h"

namespace nightbench {
namespace {

using nlohmann::json;

constexpr int kDefaultNights = 60;
constexpr int kMaxNights = 5000;

std::vector<std::string> KeysFrom(const Arguments& arguments, const History& history) {
  const std::string model = *arguments.Text("MODEL");
  std::vector<std::string> keys, models;
  for (const auto& [name, its_keys] : history.KeysByModel()) {
    models.push_back(name);
    if (NamesModel(model, name)) std::ranges::copy(its_keys, std::back_inserter(keys));
  }
  if (keys.empty()) throw UsageError(UnknownName("model in the history", model, models));
  const std::string wanted = arguments.Text("--match").value_or("");
  const std::string all = fmt::to_string(fmt::join(keys, "\n  "));
  std::erase_if(keys, [&](const std::string& key) { return !HasWords(key, Words(wanted)); });
  if (keys.empty()) throw UsageError("--match fits none of its cases:\n  " + Printable(all));
  return keys;
}

// The range is at least 5%, so that a steady row looks steady.
std::string Sparkline(const Trace& trace) {
  static const std::vector<std::string> kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  double low = std::numeric_limits<double>::infinity(), high = 0;
  for (const auto& value : trace.values) {
    low = std::min(low, value.value_or(low));
    high = std::max(high, value.value_or(high));
  }
  high = std::max(high, 1.05 * low);
  std::string line;
  for (const auto& value : trace.values) {
    line += value ? kBars.at(std::lround((kBars.size() - 1) * (*value - low) / (high - low))) : "x";
  }
  return line;
}

// The nights on which the figure stepped or the host changed, and the last few.
std::string FormatTrace(const std::vector<Point>& points, const Trace& trace, Metric metric) {
  constexpr size_t kLastNights = 5;
  Table table({"  night", ">" + Name(metric), ">change", "note"});
  std::optional<double> before;
  for (size_t i = 0; i < points.size(); ++i) {
    const auto& value = trace.values[i];
    const auto among = [&](const std::vector<size_t>& marks) {
      return std::ranges::binary_search(marks, i);
    };
    std::vector<std::string> notes;
    if (points[i].status != Status::kPass) notes.push_back(Name(points[i].status));
    if (among(trace.steps)) notes.emplace_back("change point");
    if (among(trace.builds)) notes.emplace_back("new build");
    if (among(trace.hosts)) notes.emplace_back("new host");
    if (i == 0 || i + kLastNights >= points.size() || among(trace.steps) || among(trace.hosts)) {
      table.Add({"  " + points[i].night, FormatNumber(value, InfoOf(metric).unit),
                 value && before ? FormatPercent(*value / *before - 1) : "",
                 fmt::to_string(fmt::join(notes, ", "))});
    }
    if (value) before = value;
  }
  const std::string drift =
      trace.slope == 0 ? "" : fmt::format(", drifting {:+.2f}% a night", 100 * trace.slope);
  return fmt::format("  {}  {} night{}{}\n{}", Sparkline(trace), points.size(),
                     points.size() == 1 ? "" : "s", drift, table.Format());
}

json AsJson(const std::vector<Point>& points, const Trace& trace) {
  json row = {{"nights", json::array()}, {"change_points", json::array()}, {"slope", trace.slope}};
  for (const Point& point : points) {
    json& night = row["nights"].emplace_back(json{{"night", point.night},
                                                  {"status", Name(point.status)},
                                                  {"build", point.build},
                                                  {"host", point.host}});
    night.update(point.figures);
  }
  for (size_t step : trace.steps) row["change_points"].push_back(points[step].night);
  return row;
}

ExitStatus ShowHistory(const Arguments& arguments) {
  const Metric metric =
      *Named<Metric>(arguments.Choice("--metric", Names<Metric>()).value_or("latency"));
  const int nights = arguments.Count("--nights", kMaxNights).value_or(kDefaultNights);
  const Config config = ConfigFrom(arguments);
  const History history(config.results, History::Access::kRead);
  const auto suites = arguments.Has("--config") ? std::vector{config.suite} : history.Suites();
  json document = {{"metric", Name(metric)}, {"rows", json::array()}};
  std::vector<std::string> texts;
  for (const std::string& key : KeysFrom(arguments, history)) {
    for (const std::string& suite : suites) {
      const std::vector<Point> points =
          history.Points(suite, key, std::numeric_limits<long>::max(), nights);
      if (points.empty()) continue;
      const Trace trace = TraceOf(points, metric);
      document["rows"].emplace_back(AsJson(points, trace)).update({{"key", key}, {"suite", suite}});
      texts.push_back(
          Printable(suites.size() > 1 ? fmt::format("{}, in suite {}", key, suite) : key) + "\n" +
          FormatTrace(points, trace, metric));
    }
  }
  if (texts.empty()) throw UsageError("no finished night of the suite has run it");
  arguments.Print(document, fmt::to_string(fmt::join(texts, "\n")));
  return ExitStatus::kClean;
}

}  // namespace

Subcommand HistorySubcommand() {
  return {
      "history",
      "Show how a model's figures have moved from night to night",
      "history rexnet_100 --match 'fp32 t1'",
      {{"MODEL", "", "As the rows name it; a file also by the end of its path"},
       {"--match", "WORDS", "Only the cases with all these words, such as 'amp t1'"},
       {"--metric", "NAME", "latency (the default), tail, baseline, speedup, compile or memory"},
       {"--nights", "N", "How far to look back (60)"},
       kResultsOption,
       kResultsConfigOption},
      ShowHistory};
}

}  // namespace nightbench
