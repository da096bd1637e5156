#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/text.h"
#include "harness/records/json.h"
#include "harness/report/bisection.h"
#include "harness/report/command_lines.h"
#include "harness/report/figures.h"
#include "harness/report/pages/parts.h"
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
          {"old", FormatNumber(change.old_value, InfoOf(item.metric).unit)},
          {"new", FormatNumber(change.new_value, InfoOf(item.metric).unit)},
          {"change", FormatPercent(change.change)},
          {"interval", FormatInterval(change)},
          {"evidence", change.paired ? fmt::format("{} pairs", change.pairs) : "unpaired"},
          {"row", -1},
          {"reason", ""}};
}

json ViewOf(const Finding& finding, const std::vector<Row>& rows, CommandLines& commands) {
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
  view["commands"] = commands.For(finding, nullptr);
  std::set<std::string> compared;
  for (const Item& item : finding.items) {
    if (item.fixed && finding.kind != Kind::kFixed) continue;
    json& shown = view["items"].emplace_back(ViewOf(item));
    const auto row = std::ranges::lower_bound(rows, item.key, {}, &Row::key);
    if (row == rows.end() || row->key != item.key) continue;
    shown["row"] = row - rows.begin();
    shown["reason"] = row->reason.value_or("");
    if (compared.empty()) view["commands"] = commands.For(finding, &*row);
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

Gist GistOf(const std::vector<Finding>& findings, NightState state, std::span<const Row> rows) {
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
  if (HostWasBusy(rows)) parts.emplace_back(parts.empty() ? "A busy host" : "a busy host");
  count("unstable finding", "unstable findings",
        [](const Finding& f) { return f.is_new && f.kind == Kind::kUnstable; });
  count("older finding open", "older findings open", [](const Finding& f) { return !f.is_new; });
  const long undecided = std::ranges::count_if(rows, [](const Row& row) {
    return VerdictOf(row) == Verdict::kInconclusive || VerdictOf(row) == Verdict::kNotComparable;
  });
  if (undecided > 0)
    parts.push_back(
        fmt::format("{} row{} without a verdict", undecided, undecided == 1 ? "" : "s"));
  if (tone.empty()) tone = parts.empty() ? "good" : "notable";
  count("improvement", "improvements", in("improvements"));
  const auto is_new = [](const Row& row) {
    return Headline(row) && Headline(row)->verdict == Verdict::kNew;
  };
  if (parts.empty() && !rows.empty() && std::ranges::all_of(rows, is_new))
    return {"First figures", "changed"};
  // Without its rows, a night is not known to have been quiet.
  if (parts.empty()) parts.emplace_back(rows.empty() ? "No findings" : "A quiet night");
  return {fmt::to_string(fmt::join(parts, ", ")), tone};
}

json SectionsOf(const std::vector<Finding>& findings, const std::vector<Row>& rows,
                CommandLines& commands) {
  json sections;
  for (const char* name :
       {"host", "failures", "regressions", "older", "improvements", "unstable"}) {
    sections[name] = json::array();
  }
  for (const Finding& finding : findings) {
    sections[SectionOf(finding)].push_back(ViewOf(finding, rows, commands));
  }
  return sections;
}

}  // namespace nightbench
