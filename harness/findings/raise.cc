#include "harness/findings/raise.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include <filesystem>
#include "harness/base/text.h"
#include "harness/records/differences.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

struct Candidate {
  Kind kind;
  Item item;
  const Row* row;
};

// "t5" for T5Small and hf_T5_base; "resnet" for resnet18 and resnet50.
std::string Family(const std::string& model) {
  std::string name = Lowercase(std::filesystem::path(model).filename().native());
  for (std::string_view prefix : {"hf_", "timm_"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  if (name.starts_with("mt5")) return "t5";  // Multilingual T5.
  const size_t letters = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz");
  return name.substr(0, letters > 1 ? letters : name.find_first_not_of("0123456789", 1));
}

std::string FirstLine(const std::string& text) { return text.substr(0, text.find('\n')); }

const Explanation* ExplanationOf(const Candidate& candidate) {
  const auto found = candidate.row->explanations.find(candidate.item.metric);
  return found == candidate.row->explanations.end() ? nullptr : &found->second;
}

std::string WorstKernel(const Candidate& candidate) {
  const Explanation* explanation = ExplanationOf(candidate);
  return explanation && !explanation->operators.empty()
             ? explanation->operators.front().new_implementation
             : "";
}

std::set<std::string> CausesOf(const Candidate& candidate) {
  const Explanation* explanation = ExplanationOf(candidate);
  return explanation ? Causes(explanation->differences) : std::set<std::string>();
}

bool Together(const Candidate& a, const Candidate& b) {
  if (a.kind != b.kind) return false;
  if (a.kind == Kind::kUnstable) return true;
  if (a.kind == Kind::kFailure) {
    return a.row->status == b.row->status &&
           (a.item.model == b.item.model ||
            FirstLine(a.row->reason.value_or("")) == FirstLine(b.row->reason.value_or("")));
  }
  if (a.item.metric != b.item.metric && !(IsLatency(a.item.metric) && IsLatency(b.item.metric))) {
    return false;
  }
  // Accepting a finding must not accept a loss that has another cause.
  if (CausesOf(a) != CausesOf(b)) return false;
  const double x = std::abs(std::log1p(*a.item.change.change));
  const double y = std::abs(std::log1p(*b.item.change.change));
  const bool like_size = std::abs(x - y) < std::max(0.02, 0.25 * std::max(x, y));
  return like_size || Family(a.item.model) == Family(b.item.model) ||
         (!WorstKernel(a).empty() && WorstKernel(a) == WorstKernel(b));
}

std::vector<Candidate> Candidates(const Row& row) {
  std::vector<Candidate> found;
  const auto add = [&](Kind kind, Metric metric, const Change& change) {
    const Item item{row.key, NameOf(row.task.subject),       metric,
                    change,  AsReference(row, metric).build, row.status};
    found.push_back({kind, item, &row});
  };
  if (Failed(row) && !row.expected) add(Kind::kFailure, Metric::kLatency, {});
  if (row.status != Status::kPass) return found;
  if (row.unstable) add(Kind::kUnstable, Metric::kLatency, *Headline(row));
  for (Metric metric : JudgedMetrics()) {
    if (!row.metrics.contains(metric)) continue;
    const Change& change = row.metrics.at(metric);
    const bool has_drifted =
        row.drift.contains(metric) && row.drift.at(metric).verdict == Verdict::kSlower;
    if (OnlyFollows(Moved(change.verdict) ? row.metrics : row.drift, metric)) continue;
    if (change.verdict == Verdict::kSlower) {
      add(*InfoOf(metric).loss, metric, change);
    } else if (change.verdict == Verdict::kFaster) {
      add(Kind::kImprovement, metric, change);
    } else if (has_drifted) {
      add(Kind::kDrift, metric, row.drift.at(metric));
    }
  }
  return found;
}

Finding FindingOf(std::vector<Candidate> group) {
  std::ranges::stable_sort(group, std::greater(), [](const Candidate& candidate) {
    return std::pair(candidate.item.metric == Metric::kLatency,
                     std::abs(candidate.item.change.change.value_or(0)));
  });
  Finding finding;
  finding.kind = group.front().kind;
  finding.state = finding.kind == Kind::kImprovement ? State::kNote : State::kOpen;
  for (const Candidate& candidate : group) finding.items.push_back(candidate.item);
  finding.summary = Summarize(finding.kind, finding.items);
  if (finding.kind == Kind::kFailure) {
    finding.summary += ": " + FirstLine(group.front().row->reason.value_or(""));
  }
  if (const Explanation* worst = ExplanationOf(group.front())) finding.explanation = *worst;
  return finding;
}

}  // namespace

std::vector<Finding> RaiseFindings(std::span<const Row> rows, const Known& known) {
  std::vector<Candidate> left;
  for (const Row& row : rows) {
    for (Candidate& candidate : Candidates(row)) {
      if (!known(candidate.kind, candidate.item)) left.push_back(std::move(candidate));
    }
  }
  std::vector<Finding> findings;
  for (auto first = left.begin(); first != left.end();) {
    // The group [first, last) draws in whatever belongs with any of its members.
    auto last = first + 1;
    for (auto member = first; member != last; ++member) {
      last = std::stable_partition(
          last, left.end(), [&](const Candidate& other) { return Together(*member, other); });
    }
    findings.push_back(FindingOf({first, last}));
    first = last;
  }
  std::ranges::stable_sort(findings, {}, &Finding::kind);
  return findings;
}

const Task* ReplacedBy(const Task& task, std::span<const Task> before,
                       const std::set<std::string>& now) {
  const auto found = std::ranges::find_if(before, [&](const Task& old_task) {
    return SameModelAndMode(old_task.subject, task.subject) && !now.contains(Key(old_task.subject));
  });
  return found == before.end() ? nullptr : &*found;
}

std::optional<Finding> FindMissing(std::span<const Task> before, std::span<const Row> rows) {
  std::set<std::string> now;
  for (const Row& row : rows) now.insert(row.key);
  std::set<std::string> accounted = now;
  for (const Row& row : rows) {
    const Change* change = Headline(row);
    if (!change || change->verdict != Verdict::kNotComparable || change->old_value) continue;
    if (const Task* old_task = ReplacedBy(row.task, before, accounted)) {
      accounted.insert(Key(old_task->subject));
    }
  }
  Finding finding;
  finding.kind = Kind::kMissing;
  for (const Task& task : before) {
    if (accounted.contains(Key(task.subject))) continue;
    Item& item = finding.items.emplace_back();
    item.key = Key(task.subject);
    item.model = NameOf(task.subject);
  }
  if (finding.items.empty()) return std::nullopt;
  finding.summary = Summarize(finding.kind, finding.items);
  return finding;
}

std::string Summarize(Kind kind, const std::vector<Item>& items) {
  std::set<std::string> keys;
  std::set<Metric> metrics;
  std::vector<double> changes;
  bool paired = true, unexplained = true;
  for (const Item& item : items) {
    if (item.fixed) continue;
    keys.insert(item.key);
    metrics.insert(item.metric);
    changes.push_back(100 * item.change.change.value_or(0));
    paired &= item.change.paired;
    unexplained &= item.change.unexplained;
  }
  std::string rows = keys.size() == 1 ? *keys.begin() : fmt::format("{} rows", keys.size());
  if (kind == Kind::kFailure) return fmt::format("{} in {}", Name(items.front().status), rows);
  if (kind == Kind::kMissing) return "no longer measured: " + rows;
  if (kind == Kind::kUnstable) return "too unsteady to judge: " + rows;
  if (kind == Kind::kFixed) return rows;

  std::vector<std::string> names;
  names.reserve(metrics.size());
  for (Metric metric : metrics) names.push_back(Name(metric));
  const auto [least, most] = std::ranges::minmax(changes);
  return fmt::format("{} {:+.1f}%{} in {}{}{}", fmt::join(names, " and "), least,
                     most - least >= 0.1 ? fmt::format(" to {:+.1f}%", most) : "", rows,
                     kind == Kind::kDrift ? " since the anchor" : "",
                     paired        ? ""
                     : unexplained ? " (unpaired, with no known cause)"
                                   : " (unpaired)");
}

}  // namespace nightbench
