#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/base/text.h"
#include "harness/records/json.h"
#include "harness/report/pages/parts.h"
#include "harness/report/trace.h"

namespace nightbench {
namespace {

using nlohmann::json;

// Five digits are more than a chart can show, and keep the page small.
json Short(std::optional<double> value) {
  return value ? json(*ParseNumber<double>(fmt::format("{:.5g}", *value))) : json();
}

json AsJson(const Trace& trace) {
  json values = json::array();
  for (const auto& value : trace.values) values.push_back(Short(value));
  return {{"values", std::move(values)},
          {"steps", trace.steps},
          {"builds", trace.builds},
          {"hosts", trace.hosts}};
}

}  // namespace

std::string ChartsOf(const Outcome& outcome, const History& history, const ShortNames& shorten) {
  std::map<std::string, std::set<Metric>> in_findings;
  for (const Finding& finding : outcome.findings) {
    for (const Item& item : finding.items) in_findings[item.key].insert(item.metric);
  }
  const Night night = outcome.night.value_or(Night());
  std::map<long, std::string> nights;
  std::string rows;  // As text, which takes a tenth of the memory.
  for (const Row& row : outcome.rows) {
    Case sweep = row.executed;
    sweep.threads = 0;
    const Change change = Headline(row) ? *Headline(row) : Change();
    json chart = {{"key", shorten(row.key)},         {"sweep", shorten(Key(sweep))},
                  {"threads", row.executed.threads}, {"latency", Short(row[Metric::kLatency])},
                  {"change", Short(change.change)},  {"verdict", Name(change.verdict)},
                  {"nights", json::array()}};
    if (change.interval) {
      chart["interval"] = {Short(change.interval->front()), Short(change.interval->back())};
    }
    const std::vector<Point> points =
        history.Points(night.suite, row.key, night.number, kTracedNights);
    for (const Point& point : points) {
      nights.try_emplace(point.number, point.night);
      chart["nights"].push_back(point.number);
    }
    in_findings[row.key].insert(Metric::kLatency);
    for (Metric metric : in_findings[row.key]) {
      chart["traces"][Name(metric)] = AsJson(TraceOf(points, metric));
    }
    rows.append(rows.empty() ? "" : ",").append(Dump(chart));
  }
  json ids = json::object();
  for (const auto& [number, id] : nights) ids[std::to_string(number)] = id;
  return fmt::format(R"({{"nights":{},"rows":[{}]}})", Dump(ids), rows);
}

}  // namespace nightbench
