#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/text.h"
#include "harness/records/json.h"
#include "harness/report/bisection.h"
#include "harness/report/pages/parts.h"
#include "harness/report/table.h"
#include "harness/upstream/formats.h"

namespace nightbench {
namespace {

using nlohmann::json;

constexpr size_t kMostOperators = 6;

std::string SectionOf(const Finding& finding) {
  if (finding.kind == Kind::kHost) return "host";
  if (finding.kind == Kind::kUnstable) return "unstable";
  if (finding.kind == Kind::kImprovement || finding.kind == Kind::kFixed) return "improvements";
  if (!finding.is_new || finding.kind == Kind::kDrift) return "older";
  return IsLoss(finding.kind) ? "regressions" : "failures";
}

// Measures the case on any machine, where `repro` needs this one's history.
std::string RunLine(const Task& task) {
  const Case& of = task.subject;
  std::vector<std::string> dims, ranges;
  dims.reserve(of.dims.size());
  for (const auto& [name, size] : of.dims) dims.push_back(fmt::format("{}={}", name, size));
  ranges.reserve(of.ranges.size());
  for (const auto& [name, range] : of.ranges) {
    ranges.push_back(fmt::format("{}={}", name, fmt::join(range, ":")));
  }
  std::vector<std::string> words = {"nightbench", "run",
                                    of.model.starts_with('-') ? "--only=" + of.model : of.model};
  for (const auto& [option, value] : std::vector<std::pair<std::string, std::string>>{
           {"--backend", of.backend},
           {"--precision", of.precision},
           {"--shape", of.shape},
           {"--threads", FormatCount(of.threads)},
           {"--batch", FormatCount(of.batch)},
           {"--seq", FormatCount(of.seq)},
           {"--dims", fmt::to_string(fmt::join(dims, ","))},
           {"--ranges", fmt::to_string(fmt::join(ranges, ","))},
           {"--weights", of.weights},
           {"--inputs", of.inputs}}) {
    if (!value.empty()) words.insert(words.end(), {option, value});
  }
  return ShellJoin(words);
}

json ViewOf(const OperatorChange& change) {
  const bool replaced = change.old_ms && change.old_implementation != change.new_implementation;
  return {
      {"name", change.name},
      {"op", Trim(change.op + " " + change.shape)},
      {"old", FormatNumber(change.old_ms, " ms")},
      {"new", FormatNumber(change.new_ms, " ms")},
      {"kernel", (replaced ? change.old_implementation + " → " : "") + change.new_implementation},
      {"reference", change.reference_kernel}};
}

json ViewOf(const Item& item) {
  const Change& change = item.change;
  return {{"key", item.key},
          {"metric", Name(item.metric)},
          {"old", FormatNumber(change.old_value, UnitOf(item.metric))},
          {"new", FormatNumber(change.new_value, UnitOf(item.metric))},
          {"change", FormatPercent(change.change)},
          {"interval", FormatInterval(change)},
          {"evidence", change.paired ? fmt::format("{} pairs", change.pairs) : "unpaired"},
          {"row", -1},
          {"reason", ""}};
}

json ViewOf(const Finding& finding, const std::vector<Row>& rows,
            const std::filesystem::path& results) {
  const bool sized = IsLoss(finding.kind) || finding.kind == Kind::kImprovement;
  json view = {{"id", finding.id},
               {"kind", Name(finding.kind)},
               {"summary", finding.summary},
               {"since", finding.is_new ? "" : finding.opened},
               {"sized", sized},
               {"differences", finding.explanation.differences},
               {"history", finding.explanation.history}};
  for (const char* list : {"items", "operators", "commands", "comparison", "suspects"}) {
    view[list] = json::array();
  }
  if (finding.bisection) view["suspects"] = DescribeBisection(*finding.bisection);
  const bool replayable =
      finding.id.starts_with('F') && (IsLoss(finding.kind) || finding.kind == Kind::kFailure);
  if (replayable) {
    view["commands"].push_back(
        ShellJoin({"nightbench", "repro", finding.id, "--results", results}));
  }
  std::set<std::string> compared;
  for (const Item& item : finding.items) {
    if (item.fixed && finding.kind != Kind::kFixed) continue;
    json& shown = view["items"].emplace_back(ViewOf(item));
    const auto row = std::ranges::lower_bound(rows, item.key, {}, &Row::key);
    if (row == rows.end() || row->key != item.key) continue;
    shown["row"] = row - rows.begin();
    shown["reason"] = row->reason.value_or("");
    if (replayable && compared.empty()) view["commands"].push_back(RunLine(row->task));
    // The table compares with the prior night, which says nothing of drift or of an older loss.
    if (compared.insert(item.key).second && sized && SectionOf(finding) != "older") {
      view["comparison"].emplace_back(ComparisonCells(*row))[0] = row->key;
    }
  }
  for (const OperatorChange& change : finding.explanation.operators) {
    if (view["operators"].size() < kMostOperators) view["operators"].push_back(ViewOf(change));
  }
  return view;
}

}  // namespace

Gist GistOf(const std::vector<Finding>& findings, NightState state) {
  if (state == NightState::kRunning) return {"Not finished", "notable"};
  if (state == NightState::kAbandoned) return {"Abandoned", "notable"};
  std::vector<std::string> parts;
  if (state == NightState::kIncomplete) parts.emplace_back("Incomplete");
  const auto count = [&](const std::string& one, const std::string& several, const auto& is) {
    const long found = std::ranges::count_if(findings, is);
    if (found > 0) parts.push_back(fmt::format("{} {}", found, found == 1 ? one : several));
  };
  const auto in = [](const char* section) {
    return [=](const Finding& finding) { return SectionOf(finding) == section; };
  };
  count("new failure", "new failures", in("failures"));
  count("regression", "regressions", in("regressions"));
  count("drift", "drifts", [](const Finding& f) { return f.is_new && f.kind == Kind::kDrift; });
  std::string tone = parts.empty() ? "" : "bad";
  count("host finding", "host findings", in("host"));
  count("unstable finding", "unstable findings",
        [](const Finding& f) { return f.is_new && f.kind == Kind::kUnstable; });
  count("older finding open", "older findings open", [](const Finding& f) { return !f.is_new; });
  if (tone.empty()) tone = parts.empty() ? "good" : "notable";
  count("improvement", "improvements", in("improvements"));
  return {parts.empty() ? "A quiet night" : fmt::to_string(fmt::join(parts, ", ")), tone};
}

json SectionsOf(const std::vector<Finding>& findings, const std::vector<Row>& rows,
                const std::filesystem::path& results) {
  json sections;
  for (const char* name :
       {"host", "failures", "regressions", "older", "improvements", "unstable"}) {
    sections[name] = json::array();
  }
  for (const Finding& finding : findings) {
    sections[SectionOf(finding)].push_back(ViewOf(finding, rows, results));
  }
  return sections;
}

}  // namespace nightbench
