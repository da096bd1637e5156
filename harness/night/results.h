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

// It is written last, so a night's files are whole if it is there.
inline std::filesystem::path NightFileIn(const std::filesystem::path& results,
                                         const std::string& id) {
  return results / id / "night.json";
}
// Keeps an acceptance, which no night's files record.
inline std::filesystem::path AcceptanceIn(const std::filesystem::path& results,
                                          const std::string& finding) {
  return results / "accepted" / (finding + ".json");
}
inline std::filesystem::path PartsIn(const std::filesystem::path& results) {
  return results / "parts";
}

void StoreAcceptance(const std::filesystem::path& results, const Finding& finding);

// From now on the log also goes into the folder.
void LogIn(const std::filesystem::path& results);

// Writes a night's files, in each format of report/formats/.
void PublishNight(const std::filesystem::path& results, const History& history,
                  const Outcome& outcome);
void PublishIndex(const std::filesystem::path& results, const History& history);

// Both of those, and the records of the night's builds.
void Publish(const std::filesystem::path& results, const History& history, const Outcome& outcome);

// Removes what the history says that no suite needs: the old raw samples and logs of the config's
// suite, and unused builds with their snapshots.
void Prune(const Config& config, History& history);

}  // namespace nightbench
