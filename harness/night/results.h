#pragma once

#include <filesystem>

#include "harness/config/config.h"
#include "harness/history/history.h"
#include "harness/records/outcome.h"

// A results folder, beside its history.sqlite:
//
//   nightbench.log     with up to three older ones
//   builds/            the archive
//   index.html         lists the nights
//   NIGHT/report.html  and report.md, junit.xml, rows.csv
//   NIGHT/upstream/    the same rows in upstream's CSV formats
//   NIGHT/night.json   what `nightly --json` prints
//   NIGHT/logs/        what the workers wrote on stderr
namespace nightbench {

inline std::filesystem::path WorkerLogsIn(const std::filesystem::path& results,
                                          const Night& night) {
  return results / night.id / "logs";
}

inline std::filesystem::path LogFileIn(const std::filesystem::path& results) {
  return results / "nightbench.log";
}

// Held by whatever is making a night in the folder, on any host.
inline std::filesystem::path NightLockPath(const std::filesystem::path& results) {
  return results / "night.lock";
}

// The file that the finish hook is given.
inline std::filesystem::path ReportIn(const std::filesystem::path& results, const Night& night) {
  return results / night.id / "report.html";
}

// For reading. It is empty if the folder has had no night.
History HistoryIn(const std::filesystem::path& results);

// From now on the log also goes into the folder.
void LogIn(const std::filesystem::path& results);

// Writes a night's files, in each format of report/formats/.
void PublishNight(const std::filesystem::path& results, const History& history,
                  const Outcome& outcome);
void PublishIndex(const std::filesystem::path& results, const History& history);

// Both of those.
void Publish(const std::filesystem::path& results, const History& history, const Outcome& outcome);

// Removes old raw samples, workers' logs, archived builds and snapshots.
void Prune(const std::filesystem::path& results, History& history, const Retention& keep);

}  // namespace nightbench
