#include "harness/night/rebuild.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/findings/ledger.h"
#include "harness/night/night.h"
#include "harness/night/results.h"
#include "harness/night/sound_history.h"
#include "harness/records/differences.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

// A night whose file is damaged keeps its id, so that no later one overwrites its page.
Outcome ReadNightFile(const fs::path& results, const std::string& id) {
  Outcome outcome;
  try {
    json file = json::parse(ReadFile(NightFileIn(results, id)));
    // The first release's nights have no config, and may show the values of variables.
    if (!file.at("night").contains("config")) HidePrivateValues(file);
    outcome = {file.at("night").get<Night>(), file.at("rows"), file.at("findings")};
    outcome.night->findings = outcome.findings;
  } catch (const std::exception& error) {
    spdlog::debug("{}: {}", id, error.what());
    outcome = {};
    outcome.night.emplace().state = NightState::kAbandoned;
  }
  outcome.night->id = id;
  return outcome;
}

std::vector<std::string> NightsInOrder(const fs::path& results) {
  std::vector<Night> nights;
  std::set<long> numbers;
  bool are_distinct = true;
  for (const std::string& id : PublishedNights(results)) {
    Night& night = nights.emplace_back(*ReadNightFile(results, id).night);
    night.findings.clear();
    if (night.state == NightState::kAbandoned)
      spdlog::warn("{} is damaged, so its rows are left out", NightFileIn(results, id).string());
    are_distinct &= night.number == 0 || numbers.insert(night.number).second;
  }
  // Numbers outlast a wrong clock, but repeat if a history was once begun again.
  std::ranges::stable_sort(nights, {}, are_distinct ? &Night::number : &Night::finished);
  std::vector<std::string> ids;
  std::ranges::transform(nights, std::back_inserter(ids), &Night::id);
  return ids;
}

std::optional<Finding> AcceptanceOf(const fs::path& results, const std::string& id) {
  const json file = json::parse(ReadKernelFile(AcceptanceIn(results, id)), nullptr,
                                /*allow_exceptions=*/false);
  return file.is_object() ? std::optional(file.get<Finding>()) : std::nullopt;
}

// A night lists every finding of its suite that is still open.
void StoreFindings(const fs::path& results, History& history, const Night& night) {
  for (Finding& finding : history.Findings(State::kOpen, night.suite)) {
    if (std::ranges::count(night.findings, finding.id, &Finding::id) > 0) continue;
    const bool is_fixed = std::ranges::any_of(night.findings, [&](const Finding& note) {
      return note.kind == Kind::kFixed && note.summary.starts_with(finding.id + " ");
    });
    finding.state = is_fixed ? State::kFixed : State::kSuperseded;
    finding.closed = night.id;
    finding = AcceptanceOf(results, finding.id).value_or(finding);
    history.Save(finding);
  }
  for (Finding finding : night.findings) {
    if (!IsFindingId(finding.id)) continue;
    // A finding belongs to the suite of the night that opened it, which may be lost.
    const auto earlier = history.FindFinding(finding.id);
    const auto opener = history.FindNight(finding.opened);
    if (!opener || opener->suite != night.suite)
      finding.opened = earlier ? earlier->opened : night.id;
    history.Save(finding);
  }
}

class OldRecords {
 public:
  explicit OldRecords(const fs::path& results) : archive_(ArchiveIn(results)) {
    Salvage([&] { history_.emplace(results, History::Access::kRead); });
  }

  std::optional<Build> FindBuild(const std::string& id) {
    std::optional<Build> build = archive_.FindRecord(id);
    if (!build && history_) Salvage([&] { build = history_->FindBuild(id); });
    return build;
  }

 private:
  // Parts of a damaged history may still be read.
  static void Salvage(const std::function<void()>& read) {
    try {
      read();
    } catch (const Error& error) {
      spdlog::debug("{}", error.what());
    }
  }

  Archive archive_;
  std::optional<History> history_;
};

Rebuilt Fill(const fs::path& results, History& history) {
  Rebuilt rebuilt;
  OldRecords old(results);
  std::set<std::string> builds = {""};
  for (const std::string& id : NightsInOrder(results)) {
    Outcome outcome = ReadNightFile(results, id);
    Night& night = *outcome.night;
    Suite suite = {night.suite, {}, {}};
    for (const Row& row : outcome.rows) suite.jobs.emplace_back().task = row.task;
    if (!outcome.rows.empty() && night.host.fingerprint != kImportedHost)
      FollowRenames(history, suite);
    history.Atomically([&] {
      night.number = 0;
      history.Save(night);
      for (const Row& row : outcome.rows) {
        history.Save(night, row);
        for (const std::string& build : {row.build, row.baseline_build}) {
          if (!builds.insert(build).second) continue;
          if (const auto found = old.FindBuild(build)) history.Save(*found);
        }
      }
      if (!outcome.rows.empty()) StoreFindings(results, history, night);
    });
    ++rebuilt.nights;
  }
  for (const std::string& id : ArchiveIn(results).RecordIds()) {
    if (const auto build = builds.contains(id) ? std::nullopt : old.FindBuild(id))
      history.Save(*build);
  }
  for (const Finding& finding : history.Findings(State::kOpen)) {
    if (const auto accepted = AcceptanceOf(results, finding.id)) {
      AcceptFinding(history, finding.id, accepted->reason);
    } else {
      ++rebuilt.open_findings;
    }
  }
  return rebuilt;
}

}  // namespace

Rebuilt RebuildHistory(const fs::path& results) {
  const TemporaryFolder draft(results);
  Rebuilt rebuilt;
  {
    History history(draft.path(), History::Access::kCreate);
    rebuilt = Fill(results, history);
  }
  const fs::path file = History::FileIn(results);
  if (fs::exists(file)) {
    for (int count = 1; rebuilt.old_history.empty() || fs::exists(rebuilt.old_history); ++count)
      rebuilt.old_history = fmt::format("{}.old{}", file.string(), count);
    fs::rename(file, rebuilt.old_history);
  }
  // SQLite would roll the old file's journal back into the new one.
  fs::remove(file.string() + "-journal");
  fs::rename(History::FileIn(draft.path()), file);
  PublishIndex(results, History(results, History::Access::kRead));
  return rebuilt;
}

}  // namespace nightbench
