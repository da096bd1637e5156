#include "harness/night/sound_history.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/base/error.h"
#include "harness/base/text.h"
#include "harness/night/results.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void Refuse(const fs::path& results, const std::string& problem) {
  throw UnsoundHistory(
      fmt::format("{}\nNothing was changed. Restore it from a backup, or rebuild it from the "
                  "nights' files:\n  {}",
                  problem, ShellJoin({"nightbench", "rebuild", "--results", results})));
}

// Returns whether the folder has a history with anything in it.
bool HasSoundHistory(const fs::path& results, bool thoroughly) {
  const fs::path file = History::FileIn(results);
  // Nights first: one that another process publishes meanwhile is then in the history already.
  const std::set<std::string> published = PublishedNights(results);
  std::error_code absent;
  if (const size_t bytes = fs::file_size(file, absent); absent || bytes == 0) {
    // The parts of a first night archive their builds before there is a history.
    if (published.empty() && (!ArchiveIn(results).HasBuilds() || fs::exists(PartsIn(results))))
      return false;
    Refuse(results, fmt::format("the history {} is {}, though nights have run in its folder",
                                file.string(), absent ? "missing" : "empty"));
  }
  std::set<std::string> known;
  try {
    const History history(results, History::Access::kRead);
    if (thoroughly) {
      history.RequireIntact();
      const Archive archive = ArchiveIn(results);
      const std::set<std::string> recorded = archive.RecordIds(), builds = history.BuildIds();
      for (const std::string& id : recorded) {
        if (!builds.contains(id) && archive.FindRecord(id))
          Refuse(results, fmt::format("the history {} lacks the build {}", file.string(), id));
      }
    }
    known = history.NightIds();
  } catch (const DamagedHistory& error) {
    Refuse(results, error.what());
  } catch (const ForeignDatabase& error) {
    if (published.empty()) throw;
    Refuse(results, error.what());
  }
  for (const std::string& id : published) {
    if (!known.contains(id))
      Refuse(results, fmt::format("the history {} lacks the night {}", file.string(), id));
  }
  return true;
}

}  // namespace

std::set<std::string> PublishedNights(const fs::path& results) {
  constexpr size_t kDate = sizeof "2027-01-02" - 1;
  std::set<std::string> ids;
  std::error_code none;
  for (const fs::path& folder : fs::directory_iterator(results, none)) {
    const std::string name = folder.filename();
    const bool is_id =
        MatchesAny(name.substr(0, kDate), {"[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]"}) &&
        (name.size() == kDate || (name[kDate] == '.' && ParseNumber<int>(name.substr(kDate + 1))));
    if (is_id && fs::exists(NightFileIn(results, name), none)) ids.insert(name);
  }
  return ids;
}

History HistoryIn(const fs::path& results) {
  return HasSoundHistory(results, /*thoroughly=*/false) ? History(results, History::Access::kRead)
                                                        : History();
}

void RequireSoundHistory(const fs::path& results) { HasSoundHistory(results, /*thoroughly=*/true); }

}  // namespace nightbench
