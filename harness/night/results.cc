#include "harness/night/results.h"

#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/records/json.h"
#include "harness/report/formats/formats.h"
#include "harness/report/pages/render.h"
#include "harness/report/pages/view.h"

namespace nightbench {

namespace fs = std::filesystem;

namespace {

// Parts that await their merge know of builds that the history takes for unused.
std::set<std::string> BuildsOfParts(const fs::path& results) {
  std::set<std::string> builds;
  std::error_code none;
  for (const fs::path& night : fs::directory_iterator(PartsIn(results), none)) {
    for (const fs::path& attempt : fs::directory_iterator(night, none)) {
      if (attempt.filename().native().starts_with("draft") || !fs::exists(History::FileIn(attempt)))
        continue;
      const History part(attempt, History::Access::kRead);
      for (const Night& last : part.LastNights(1)) {
        for (const Row& row : part.Rows(last)) builds.insert({row.build, row.baseline_build});
      }
    }
  }
  return builds;
}

void StoreBuildRecord(const fs::path& results, const History& history, const std::string& id) {
  const Archive archive = ArchiveIn(results);
  if (id.empty() || archive.HasRecord(id)) return;
  if (const auto build = history.FindBuild(id)) archive.StoreRecord(*build);
}

}  // namespace

void StoreAcceptance(const fs::path& results, const Finding& finding) {
  WriteFileAtomically(AcceptanceIn(results, finding.id), Dump(finding, 1) + "\n");
}

void LogIn(const fs::path& results) {
  constexpr size_t kBytesPerFile = size_t{4} << 20;
  constexpr size_t kOlderFiles = 3;
  spdlog::default_logger()->sinks().push_back(
      std::make_shared<spdlog::sinks::rotating_file_sink_mt>(LogFileIn(results), kBytesPerFile,
                                                             kOlderFiles));
  spdlog::flush_on(spdlog::level::info);
}

void PublishNight(const fs::path& results, const History& history, const Outcome& outcome) {
  const std::string& id = outcome.night.value().id;
  ReportFiles files = FilesOf({outcome, history, results});
  const auto last = files.extract(NightFileIn(results, id).filename());
  for (const auto& [name, contents] : files) WriteFileAtomically(results / id / name, contents);
  WriteFileAtomically(NightFileIn(results, id), last.mapped());
}

void PublishIndex(const fs::path& results, const History& history) {
  const fs::path index = results / "index.html";
  if (fs::exists(index) && ReadFile(index).find("nightbench</title>") == std::string::npos) {
    return spdlog::warn("{} is another program's, so no index is written", index.string());
  }
  WriteFileAtomically(index, Render("index.html", IndexOf(history)));
}

void Publish(const fs::path& results, const History& history, const Outcome& outcome) {
  for (const Row& row : outcome.rows) {
    StoreBuildRecord(results, history, row.build);
    StoreBuildRecord(results, history, row.baseline_build);
  }
  PublishNight(results, history, outcome);
  PublishIndex(results, history);
}

void Prune(const Config& config, History& history) {
  const fs::path& results = config.results;
  std::set<std::string> needed = history.NeededBuilds(config.suite, config.keep.builds), unused;
  needed.merge(BuildsOfParts(results));
  std::ranges::set_difference(history.BuildIds(), needed, std::inserter(unused, unused.end()));
  ArchiveIn(results).Remove(unused);
  Snapshots(config.keep.snapshots, results).Prune(needed, unused, [&](const std::string& id) {
    return history.FindBuild(id);
  });
  for (const std::string& id : needed) StoreBuildRecord(results, history, id);
  Night old;
  for (std::string& id : history.Prune(config.suite, config.keep.samples, unused)) {
    old.id = std::move(id);
    fs::remove_all(WorkerLogsIn(results, old));
  }
}

}  // namespace nightbench
