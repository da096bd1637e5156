#include "harness/findings/ledger.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "harness/base/error.h"
#include "harness/base/text.h"
#include "harness/findings/raise.h"
#include "harness/records/anchor.h"
#include "harness/records/json.h"
#include "harness/statistics/unpaired.h"

namespace nightbench {
namespace {

enum class Fate { kStands, kFixed, kMoot };

// A loss of 2% can measure as unchanged, so most of it must also be gone. Stored figures cannot
// show that of a small one at all.
bool Recovered(const Item& item, const Change& now, const Row& row) {
  if (now.verdict == Verdict::kFaster) return true;
  const double loss = item.change.change.value();
  if (item.change.unexplained) return now.change && *now.change < loss / 2;
  if (now.against.build == AsReference(row, item.metric).build) return true;
  if (!now.change || *now.change >= loss / 2 || now.verdict == Verdict::kSlower) return false;
  if (!now.paired)
    return loss > kMinUnpairedChange &&
           *now.change < std::max(kMinUnpairedChange, InfoOf(item.metric).bands.same);
  // The host's own spikes may keep a tail from ever measuring as unchanged.
  const MetricInfo& info = InfoOf(item.metric);
  return now.verdict == Verdict::kUnchanged || (info.adds_to && *now.change < info.bands.change);
}

Fate SettleLoss(const Finding& finding, Item& item, const Row& row) {
  for (const Recheck& recheck : row.rechecks) {
    if (recheck.finding != finding.id || recheck.metric != item.metric) continue;
    if (Recovered(item, recheck.change, row)) return Fate::kFixed;
    if (recheck.change.verdict != Verdict::kSlower) continue;
    const bool unexplained = item.change.unexplained;
    item.change = recheck.change;
    item.change.unexplained = unexplained;
    item.build = AsReference(row, item.metric).build;
  }
  return Fate::kStands;
}

// How a row failed, less what differs from one run to the next: numbers, hashes and paths.
std::string SymptomOf(const Row& row) {
  const std::string reason = row.reason.value_or("");
  std::vector<std::string_view> words = Words(Split(reason, '\n').front());
  std::erase_if(
      words, [](std::string_view word) { return word.find_first_of("0123456789/") != word.npos; });
  return fmt::format("{} {}", Name(row.status), fmt::join(words, " "));
}

using Symptoms = std::map<std::string, std::string>;  // By key.

// Those of the night that raised a failure.
Symptoms SymptomsOf(const History& history, const Finding& finding) {
  Symptoms symptoms;
  if (finding.kind != Kind::kFailure) return symptoms;
  for (const Row& row : history.Rows(history.FindNight(finding.opened).value())) {
    symptoms[row.key] = SymptomOf(row);
  }
  return symptoms;
}

Fate SettleFailure(const Finding& finding, const Symptoms& symptoms, Row& row) {
  if (row.status == Status::kPass) return Fate::kFixed;
  if (!symptoms.contains(row.key) || SymptomOf(row) != symptoms.at(row.key) || row.expected)
    return Fate::kMoot;
  row.expected = finding.state == State::kAccepted;
  return Fate::kStands;
}

Fate Settle(const Finding& finding, const Symptoms& symptoms, Item& item, Row& row) {
  if (finding.kind == Kind::kMissing) return Fate::kMoot;
  if (row.status == Status::kSkipped) return Fate::kStands;
  if (finding.kind == Kind::kFailure) return SettleFailure(finding, symptoms, row);
  if (Failed(row)) return Fate::kStands;
  if (finding.kind == Kind::kUnstable) return row.unstable ? Fate::kStands : Fate::kMoot;
  return SettleLoss(finding, item, row);
}

// The open ones, and the accepted ones that would be raised again were they forgotten.
std::vector<Finding> LivingFindings(const History& history, const std::string& suite) {
  std::vector<Finding> living = history.Findings(State::kOpen, suite);
  for (Finding& finding : history.Findings(State::kAccepted, suite)) {
    const bool recurs = finding.kind == Kind::kFailure || finding.kind == Kind::kUnstable;
    if (recurs && !std::ranges::all_of(finding.items, &Item::fixed)) {
      living.push_back(std::move(finding));
    }
  }
  return living;
}

// Rows that were measured while a loss was being accepted still have their old anchors.
void ApplyLateAcceptances(const History& history, const Night& night,
                          const std::map<std::string, Row*>& rows) {
  for (const Finding& finding : history.Findings(State::kAccepted, night.suite)) {
    if (!IsLoss(finding.kind) || finding.closed != night.id) continue;
    for (const Item& item : finding.items) {
      if (item.fixed || !rows.contains(item.key) || !(*rows.at(item.key))[item.metric]) continue;
      Reanchor(*rows.at(item.key), item.metric);
    }
  }
}

Finding FixedNote(const Finding& finding, std::vector<Item> items) {
  Finding note;
  note.kind = Kind::kFixed;
  note.state = State::kNote;
  note.summary = fmt::format("{} ({}) is fixed in {}", finding.id, Name(finding.kind),
                             Summarize(Kind::kFixed, items));
  note.items = std::move(items);
  return note;
}

}  // namespace

std::vector<Finding> UpdateFindings(History& history, const Night& night, std::span<Row> rows,
                                    std::vector<Finding> notes) {
  std::map<std::string, Row*> by_key;
  for (Row& row : rows) by_key[row.key] = &row;
  std::set<std::tuple<Kind, std::string, Metric>> known;
  std::vector<Finding> reported;
  ApplyLateAcceptances(history, night, by_key);

  for (Finding& finding : LivingFindings(history, night.suite)) {
    const Symptoms symptoms = SymptomsOf(history, finding);
    std::vector<Item> fixed;
    for (Item& item : finding.items) {
      if (item.fixed || !by_key.contains(item.key)) continue;
      const Fate fate = Settle(finding, symptoms, item, *by_key[item.key]);
      if (fate == Fate::kFixed) fixed.push_back(item);
      item.fixed = fate != Fate::kStands;
      // Winning back a loss is no improvement; losing more is a new loss.
      if (IsLoss(finding.kind)) {
        known.emplace(Kind::kImprovement, item.key, item.metric);
        for (Metric other : JudgedMetrics()) {
          if (InfoOf(other).adds_to == item.metric)
            known.emplace(Kind::kImprovement, item.key, other);
        }
      } else if (!item.fixed) {
        known.emplace(finding.kind, item.key, item.metric);
      }
    }
    if (!fixed.empty()) notes.push_back(FixedNote(finding, fixed));
    finding.is_new = false;
    if (finding.state == State::kOpen && std::ranges::all_of(finding.items, &Item::fixed)) {
      finding.state = fixed.empty() ? State::kSuperseded : State::kFixed;
      finding.closed = night.id;
    } else if (finding.state == State::kOpen) {
      if (finding.kind != Kind::kFailure) finding.summary = Summarize(finding.kind, finding.items);
      reported.push_back(finding);
    }
    history.Save(finding);
  }

  std::vector<Finding> raised = RaiseFindings(rows, [&](Kind kind, const Item& item) {
    return known.contains({kind, item.key, item.metric});
  });
  raised.insert(raised.end(), notes.begin(), notes.end());
  std::ranges::stable_sort(raised, {}, &Finding::kind);
  for (Finding& finding : raised) {
    finding.opened = night.id;
    history.Save(finding);
  }
  reported.insert(reported.begin(), raised.begin(), raised.end());
  return reported;
}

bool IsFindingId(const std::string& text) {
  return text.size() > 1 && (text[0] == 'F' || text[0] == 'f') &&
         text.find_first_not_of("0123456789", 1) == std::string::npos;
}

Finding RequireFinding(const History& history, const std::string& id) {
  if (auto finding = history.FindFinding(id)) return *finding;
  std::vector<std::string> open;
  for (const Finding& finding : history.Findings(State::kOpen)) open.push_back(finding.id);
  throw UsageError(
      fmt::format("there is no finding '{}'; {}", id,
                  open.empty() ? "none is open" : fmt::format("open: {}", fmt::join(open, ", "))));
}

Finding AcceptFinding(History& history, const std::string& id, const std::string& reason) {
  if (Trim(reason).empty()) throw UsageError("say why, so that others can tell: --reason is empty");
  Finding finding;
  history.Atomically([&] {
    finding = RequireFinding(history, id);
    if (finding.state != State::kOpen) {
      throw UsageError(
          fmt::format("{} is not open: its state is {}", finding.id, Name(finding.state)));
    }
    finding.state = State::kAccepted;
    finding.reason = reason;
    const std::string suite = history.FindNight(finding.opened).value().suite;
    finding.closed = history.LastNights(1, suite).at(0).id;
    history.Save(finding);
    for (const Item& item : finding.items) {
      auto row = IsLoss(finding.kind) && !item.fixed ? history.LastPassingRow(suite, item.key)
                                                     : std::nullopt;
      if (!row || !(*row)[item.metric]) continue;
      Reanchor(*row, item.metric);
      history.Save(history.FindNight(row->night).value(), *row);
    }
  });
  return finding;
}

}  // namespace nightbench
