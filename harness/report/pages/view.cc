#include "harness/report/pages/view.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "harness/base/clock.h"
#include "harness/base/text.h"
#include "harness/records/json.h"
#include "harness/report/command_lines.h"
#include "harness/report/figures.h"
#include "harness/report/geomeans.h"
#include "harness/report/pages/parts.h"
#include "harness/report/short_names.h"
#include "harness/upstream/formats.h"

namespace nightbench {
namespace {

using nlohmann::json;

json NightView(const Night& night, const std::vector<Finding>& findings,
               std::span<const Row> rows = {}) {
  const Gist gist = GistOf(findings, night.state, rows);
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
  json host = {{"facts", json::array()}, {"class", ""},    {"pairs", 0},
               {"disturbed", 0},         {"contended", 0}, {"busy", HostWasBusy(rows)}};
  for (const auto& [name, value] : night.host.facts) {
    if (name == "class") host["class"] = value;
    if (!value.empty()) host["facts"].push_back({{"name", name}, {"value", value}});
  }
  for (const Row& row : rows) {
    host["pairs"] = host["pairs"].get<int>() + row.pairs;
    host["disturbed"] = host["disturbed"].get<int>() + row.disturbed_pairs;
    host["contended"] = host["contended"].get<int>() + row.contended_pairs;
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
          {"model", NameOf(row.executed)},
          {"mode", key.substr(NameOf(row.executed).size() + 1)},
          {"outcome", passed ? Name(VerdictOf(row)) : Name(row.status)},
          {"failed", Failed(row) && !row.expected},
          {"skipped", row.status == Status::kSkipped || row.expected},
          {"expected", row.expected},
          {"unpaired", change.change && !change.paired},
          {"unstable", row.unstable},
          {"latency", FormatNumber(row[Metric::kLatency])},
          {"baseline", FormatNumber(row[Metric::kBaseline])},
          {"speedup", FormatNumber(row[Metric::kSpeedup], "×")},
          {"compile", FormatNumber(row[Metric::kCompile])},
          {"memory", FormatNumber(row[Metric::kMemory])},
          {"change", FormatPercent(change.change)},
          {"interval", FormatInterval(change)},
          {"seconds", fmt::format("{:.3f}", row.elapsed_s)},
          {"calls", row.calls ? DescribeCalls(row) : ""},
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
  for (const JudgedGeomean& geomean : GeomeansOf(rows)) {
    geomeans.push_back({{"metric", Name(geomean.metric)},
                        {"moved", geomean.moved > 0},
                        {"headline", Headline(geomean)},
                        {"evidence", Replace(Evidence(geomean), "->", "→")}});
  }
  return geomeans;
}

// A command keeps its paths whole.
void Shorten(const ShortNames& names, json& value) {
  if (value.is_string()) value = names(value);
  if (!value.is_structured()) return;
  for (const auto& [key, entry] : value.items()) {
    if (key != "commands") Shorten(names, entry);
  }
}

}  // namespace

json ViewOf(const Outcome& outcome, const History& history, const std::filesystem::path& results) {
  Outcome sorted = outcome;
  std::ranges::sort(sorted.rows, {}, &Row::key);
  Night night = outcome.night.value_or(Night());
  if (!outcome.night) night.state = NightState::kComplete;
  CommandLines commands(history, results, night.config);
  json view = {{"night", NightView(night, outcome.findings, outcome.rows)},
               {"host", HostView(night, outcome.rows)},
               {"software", SoftwareOf(sorted.rows, history)},
               {"findings", SectionsOf(outcome.findings, sorted.rows, commands)},
               {"geomeans", GeomeansView(sorted.rows)},
               {"columns", ComparisonColumns()}};
  AddRows(sorted, view);
  for (size_t i = 0; i < sorted.rows.size(); ++i)
    view["rows"][i]["commands"] = commands.For(sorted.rows[i]);
  const ShortNames names(outcome.rows, outcome.findings);
  Shorten(names, view);
  view["charts"] = ChartsOf(sorted, history, names);
  return view;
}

json IndexOf(const History& history) {
  json nights = json::array();
  history.ForEachNight([&](const Night& night) {
    json& shown = nights.emplace_back(NightView(night, night.findings));
    shown["reported"] = night.finished > 0;
    Shorten(ShortNames({}, night.findings), shown);
  });
  json open = json::array();
  const std::vector<Finding> findings = history.Findings(State::kOpen);
  const ShortNames shorten({}, findings);
  for (const Finding& finding : findings) {
    open.push_back({{"id", finding.id},
                    {"kind", Name(finding.kind)},
                    {"since", finding.opened},
                    {"summary", shorten(finding.summary)}});
  }
  return {{"nights", std::move(nights)}, {"open", std::move(open)}};
}

}  // namespace nightbench
