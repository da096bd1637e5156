#include "harness/findings/machine.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "harness/config/backends.h"
#include "harness/findings/unexplained.h"
#include "harness/statistics/summary.h"
#include "harness/statistics/unpaired.h"

namespace nightbench {
namespace {

struct Shift {
  double size = 0;      // ln(tonight/before)
  std::string subject;  // What takes more or less time.
  std::string evidence;
  std::vector<Item> items;
};

// One row in a hundred moves by chance; a third of them do not.
std::optional<Shift> ShiftOfOldBuilds(std::span<const Row> rows, size_t witnesses) {
  std::map<Verdict, std::vector<Item>> moved;
  for (const Row& row : rows) {
    if (!row.machine) continue;
    moved[row.machine->verdict].push_back(
        {row.key, NameOf(row.task.subject), Metric::kLatency, *row.machine, row.build});
  }
  const bool slower = moved[Verdict::kSlower].size() >= moved[Verdict::kFaster].size();
  const std::vector<Item>& items = moved[slower ? Verdict::kSlower : Verdict::kFaster];
  if (3 * items.size() < witnesses) return std::nullopt;
  std::vector<double> sizes;
  sizes.reserve(items.size());
  for (const Item& item : items) sizes.push_back(std::log1p(*item.change.change));
  return Shift{Median(sizes), "the same code takes",
               fmt::format("the old build moved in {} of {} rows", items.size(), witnesses), items};
}

std::map<std::string, double> ProbeChanges(const Night& night, const Night& prior) {
  std::map<std::string, double> changes;
  for (const auto& [name, time] : night.probes) {
    if (prior.probes.contains(name)) changes[name] = std::log(time / prior.probes.at(name));
  }
  return changes;
}

std::optional<Shift> ShiftOfProbes(const std::map<std::string, double>& changes) {
  std::vector<double> sizes;
  sizes.reserve(changes.size());
  for (const auto& [name, change] : changes) sizes.push_back(change);
  if (sizes.empty()) return std::nullopt;
  // One probe alone moves whenever a neighbour is busy with memory for a moment.
  const double direction = std::copysign(1, Median(sizes));
  const size_t agreeing = std::ranges::count_if(
      sizes, [&](double size) { return direction * size > kMinUnpairedChange; });
  if (4 * agreeing < 3 * sizes.size()) return std::nullopt;
  return Shift{Median(sizes), "the fixed probes take", "no old build ran to confirm it", {}};
}

void Discount(double shift, Metric metric, Change& change) {
  if (change.paired || change.unexplained || !Moved(change.verdict) || !InfoOf(metric).is_time)
    return;
  if (std::log1p(change.interval->front()) < shift && shift < std::log1p(change.interval->back())) {
    change.verdict = Verdict::kInconclusive;
  }
}

void Discount(double shift, Row& row) {
  for (auto& [metric, change] : row.metrics) Discount(shift, metric, change);
  for (auto& [metric, change] : row.drift) Discount(shift, metric, change);
  for (auto& [metric, anchor] : row.anchors) {
    // Else a host that stays slow would come back as drift.
    if (InfoOf(metric).is_time && anchor.reference.value)
      *anchor.reference.value *= std::exp(shift);
  }
}

// A user's worker may depend on more than files.
bool OnlyUsersBackendsMoved(const Shift& shift, std::span<const Row> rows) {
  const std::map<std::string, Backend> built_in = BuiltInBackends();
  return std::ranges::none_of(shift.items, [&](const Item& item) {
    return built_in.contains(std::ranges::find(rows, item.key, &Row::key)->task.subject.backend);
  });
}

Finding HostFinding(std::string summary) {
  Finding finding;
  finding.kind = Kind::kHost;
  finding.state = State::kNote;
  finding.summary = std::move(summary);
  return finding;
}

Finding NewHost(const HostRecord& before, const HostRecord& now) {
  Finding finding = HostFinding("the host has changed, so stored figures start afresh");
  for (const auto& [name, value] : now.facts) {
    const auto old_value = before.facts.find(name);
    if (name == "load" || name == "fingerprint" || old_value == before.facts.end()) continue;
    if (old_value->second == value) continue;
    finding.explanation.differences.push_back(
        fmt::format("{}: {} -> {}", name, old_value->second, value));
  }
  return finding;
}

}  // namespace

std::optional<Finding> BlameHost(const Night& night, const std::optional<Night>& prior,
                                 std::span<Row> rows) {
  if (prior && prior->host.fingerprint != night.host.fingerprint) {
    return NewHost(prior->host, night.host);
  }
  const auto probes = prior ? ProbeChanges(night, *prior) : std::map<std::string, double>();
  const auto probe_shift = ShiftOfProbes(probes);
  MarkUnexplainedLosses(rows, probe_shift ? probe_shift->size : 0);
  // The probes see half a second of the night, so they speak only when no old build can.
  const size_t witnesses =
      std::ranges::count_if(rows, [](const Row& row) { return row.machine.has_value(); });
  const auto shift = witnesses > 0 ? ShiftOfOldBuilds(rows, witnesses) : probe_shift;
  if (!shift) return std::nullopt;

  for (Row& row : rows) Discount(shift->size, row);
  Finding finding = HostFinding(fmt::format("{} {:+.1f}% on this host tonight: {}", shift->subject,
                                            100 * std::expm1(shift->size), shift->evidence));
  if (!probe_shift && OnlyUsersBackendsMoved(*shift, rows)) {
    finding.summary +=
        ". The fixed probes did not, so something that no snapshot holds may have changed, such as "
        "a service that the workers call";
  }
  finding.items = shift->items;
  for (const auto& [name, change] : probes) {
    finding.explanation.differences.push_back(
        fmt::format("probe {}: {:+.1f}%", name, 100 * std::expm1(change)));
  }
  return finding;
}

}  // namespace nightbench
