#include "harness/night/results.h"

#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/records/json.h"
#include "harness/report/data.h"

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

void Publish(const fs::path& results, const Outcome& outcome) {
  const fs::path folder = results / outcome.night.value().id;
  WriteFileAtomically(folder / "rows.csv", FormatCsv(outcome.rows));
  WriteFileAtomically(ReportIn(results, *outcome.night), Dump(AsJson(outcome), 1) + "\n");
}

void Prune(const fs::path& results, History& history, const Retention& keep) {
  const std::set<std::string> builds = history.NeededBuilds(keep.builds);
  ArchiveIn(results).KeepOnly(builds);
  for (const Night& night : history.Prune(keep.samples, builds)) {
    fs::remove_all(WorkerLogsIn(results, night));
  }
}

}  // namespace nightbench
