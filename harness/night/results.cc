#include "harness/night/results.h"

#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/report/formats/formats.h"
#include "harness/report/pages/render.h"
#include "harness/report/pages/view.h"

namespace nightbench {

namespace fs = std::filesystem;

History HistoryIn(const fs::path& results) {
  return fs::exists(History::FileIn(results)) ? History(results, History::Access::kRead)
                                              : History();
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
  for (const auto& [name, contents] : FilesOf({outcome, history, results})) {
    WriteFileAtomically(results / outcome.night.value().id / name, contents);
  }
}

void PublishIndex(const fs::path& results, const History& history) {
  const fs::path index = results / "index.html";
  if (fs::exists(index) && ReadFile(index).find("nightbench</title>") == std::string::npos) {
    return spdlog::warn("{} is another program's, so no index is written", index.string());
  }
  WriteFileAtomically(index, Render("index.html", IndexOf(history)));
}

void Publish(const fs::path& results, const History& history, const Outcome& outcome) {
  PublishNight(results, history, outcome);
  PublishIndex(results, history);
}

void Prune(const fs::path& results, History& history, const Retention& keep) {
  const std::set<std::string> builds = history.NeededBuilds(keep.builds);
  ArchiveIn(results).KeepOnly(builds);
  Snapshots(keep.snapshots, results).KeepOnly(builds, [&](const std::string& id) {
    return history.FindBuild(id);
  });
  for (const Night& night : history.Prune(keep.samples, builds)) {
    fs::remove_all(WorkerLogsIn(results, night));
  }
}

}  // namespace nightbench
