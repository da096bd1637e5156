#include "harness/report/pages/view.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "harness/base/clock.h"
#include "harness/records/json.h"
#include "harness/report/pages/parts.h"
#include "harness/report/table.h"
#include "harness/upstream/formats.h"

namespace nightbench {
namespace {

using nlohmann::json;

json NightView(const Night& night, const std::vector<Finding>& findings) {
  const Gist gist = GistOf(findings, night.state);
  const bool imported = night.host.fingerprint == kImportedHost;
  std::vector<std::string> models;
  for (const Finding& finding : findings) {
    if (!finding.is_new || !(IsLoss(finding.kind) || finding.kind == Kind::kFailure)) continue;
    for (const std::string& model : Models(finding)) {
      if (std::ranges::find(models, model) == models.end()) models.push_back(model);
    }
  }
  constexpr size_t kMostModels = 4;
  const size_t named = std::min(models.size(), kMostModels);
  return {{"id", night.id},
          {"suite", night.suite},
          {"state", Name(night.state)},
          {"imported", imported},
          {"started", imported ? "" : FormatTime(night.started)},
          {"duration",
           night.finished > 0 && !imported ? FormatDuration(night.finished - night.started) : ""},
          {"gist", gist.words},
          {"tone", gist.tone},
          {"models",
           fmt::format(
               "{}{}", fmt::join(std::span(models).first(named), ", "),
               named < models.size() ? fmt::format(" and {} more", models.size() - named) : "")}};
}

json HostView(const Night& night, const std::vector<Row>& rows) {
  json host = {{"facts", json::array()}, {"class", ""}, {"pairs", 0}, {"disturbed", 0}};
  for (const auto& [name, value] : night.host.facts) {
    if (name == "class") host["class"] = value;
    if (!value.empty()) host["facts"].push_back({{"name", name}, {"value", value}});
  }
  for (const Row& row : rows) {
    host["pairs"] = host["pairs"].get<int>() + row.pairs;
    host["disturbed"] = host["disturbed"].get<int>() + row.disturbed_pairs;
  }
  return host;
}

// `losses` are the summaries of the row's new findings.
json RowView(const Row& row, const std::vector<std::string>& losses) {
  const Change change = Headline(row) ? *Headline(row) : Change();
  std::vector<std::string> notes = row.notes;
  if (row.reason) notes.insert(notes.begin(), *row.reason);
  if (row.bf16) notes.push_back("bf16 is " + *row.bf16);
  const std::string key = Key(row.executed);
  const bool passed = row.status == Status::kPass;
  return {{"key", row.key},
          {"model", row.executed.model},
          {"mode", key.substr(row.executed.model.size() + 1)},
          {"outcome", passed ? Name(change.verdict) : Name(row.status)},
          {"failed", Failed(row) && !row.expected},
          {"skipped", row.status == Status::kSkipped || row.expected},
          {"expected", row.expected},
          {"unpaired", change.change && !change.paired},
          {"unstable", row.unstable},
          {"latency", FormatNumber(row.latency_ms)},
          {"baseline", FormatNumber(row.baseline_ms)},
          {"speedup", FormatNumber(row.speedup, "×")},
          {"compile", FormatNumber(row.compile_s)},
          {"memory", FormatNumber(row.peak_rss_mb)},
          {"change", FormatPercent(change.change)},
          {"interval", FormatInterval(change)},
          {"seconds", fmt::format("{:.3f}", row.elapsed_s)},
          {"notes", notes},
          {"losses", losses}};
}

void AddRows(const Outcome& outcome, json& view) {
  std::map<std::string, std::vector<std::string>> losses;
  for (const Finding& finding : outcome.findings) {
    if (!finding.is_new || !IsLoss(finding.kind)) continue;
    for (const Item& item : finding.items) {
      losses[item.key].push_back(fmt::format("{} {} ({} {})", Name(item.metric),
                                             FormatPercent(item.change.change), Name(finding.kind),
                                             finding.id));
    }
  }
  view["rows"] = json::array();
  std::map<std::string, int> tally = {{"passed", 0}, {"failed", 0}, {"skipped", 0}, {"lost", 0}};
  for (const Row& row : outcome.rows) {
    const json& shown = view["rows"].emplace_back(RowView(row, losses[row.key]));
    ++tally[shown["failed"] ? "failed" : shown["skipped"] ? "skipped" : "passed"];
    tally["lost"] += !losses[row.key].empty();
  }
  view["tally"] = tally;
}

json GeomeansView(const std::vector<Row>& rows) {
  json geomeans = json::array();
  for (Metric metric : kMetrics) {
    const auto geomean = GeomeanOf(rows, metric);
    if (!geomean) continue;
    geomeans.push_back({{"metric", Name(metric)},
                        {"rows", geomean->rows},
                        {"old", FormatNumber(geomean->old_value, UnitOf(metric))},
                        {"new", FormatNumber(geomean->new_value, UnitOf(metric))},
                        {"change", FormatPercent(geomean->change)}});
  }
  return geomeans;
}

}  // namespace

json ViewOf(const Outcome& outcome, const History& history, const std::filesystem::path& results) {
  Outcome sorted = outcome;
  std::ranges::sort(sorted.rows, {}, &Row::key);
  Night night = outcome.night.value_or(Night());
  if (!outcome.night) night.state = NightState::kComplete;
  json view = {{"night", NightView(night, outcome.findings)},
               {"host", HostView(night, outcome.rows)},
               {"software", SoftwareOf(sorted.rows, history)},
               {"findings", SectionsOf(outcome.findings, sorted.rows, results)},
               {"geomeans", GeomeansView(sorted.rows)},
               {"columns", ComparisonColumns()},
               {"charts", Dump(ChartsOf(sorted, history))}};
  AddRows(sorted, view);
  return view;
}

json IndexOf(const History& history) {
  json nights = json::array();
  for (const Night& night : history.LastNights(std::numeric_limits<int>::max())) {
    nights.emplace_back(NightView(night, night.findings))["reported"] = night.finished > 0;
  }
  json open = json::array();
  for (const Finding& finding : history.Findings(State::kOpen)) {
    open.push_back({{"id", finding.id},
                    {"kind", Name(finding.kind)},
                    {"since", finding.opened},
                    {"summary", finding.summary}});
  }
  return {{"nights", std::move(nights)}, {"open", std::move(open)}};
}

}  // namespace nightbench
