#include "harness/night/results.h"

#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/records/json.h"
#include "harness/report/data.h"
#include "harness/report/pages/render.h"
#include "harness/report/pages/view.h"
#include "harness/upstream/formats.h"

namespace nightbench {

namespace fs = std::filesystem;

void LogIn(const fs::path& results) {
  constexpr size_t kBytesPerFile = size_t{4} << 20;
  constexpr size_t kOlderFiles = 3;
  spdlog::default_logger()->sinks().push_back(
      std::make_shared<spdlog::sinks::rotating_file_sink_mt>(LogFileIn(results), kBytesPerFile,
                                                             kOlderFiles));
  spdlog::flush_on(spdlog::level::info);
}

void PublishNight(const fs::path& results, const History& history, const Outcome& outcome) {
  const fs::path folder = results / outcome.night.value().id;
  WriteFileAtomically(folder / "rows.csv", FormatCsv(outcome.rows));
  WriteFileAtomically(folder / "night.json", Dump(AsJson(outcome), 1) + "\n");
  for (const auto& [name, csv] : UpstreamFiles(outcome.rows)) {
    WriteFileAtomically(folder / "upstream" / name, csv);
  }
  const nlohmann::json view = ViewOf(outcome, history, results);
  for (const char* name : {"report.html", "report.md", "junit.xml"}) {
    WriteFileAtomically(folder / name, Render(name, view));
  }
}

void PublishIndex(const fs::path& results, const History& history) {
  WriteFileAtomically(results / "index.html", Render("index.html", IndexOf(history)));
}

void Publish(const fs::path& results, const History& history, const Outcome& outcome) {
  PublishNight(results, history, outcome);
  PublishIndex(results, history);
}

void Prune(const fs::path& results, History& history, const Retention& keep) {
  const std::set<std::string> builds = history.NeededBuilds(keep.builds);
  ArchiveIn(results).KeepOnly(builds);
  for (const Night& night : history.Prune(keep.samples, builds)) {
    fs::remove_all(WorkerLogsIn(results, night));
  }
}

}  // namespace nightbench
