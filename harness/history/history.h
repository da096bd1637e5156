#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/base/error.h"
#include "harness/records/build.h"
#include "harness/records/night.h"
#include "harness/records/pair.h"

namespace SQLite {  // NOLINT(readability-identifier-naming)
class Database;
}

namespace nightbench {

// What the history knows of one case.
struct CaseRecord {
  long last_measured = 0;  // A night's number; 0 if it never was.
  double elapsed_s = 0;    // What it took then.
};

// A row's figures on one night.
struct Point {
  long number = 0;  // The night's.
  std::string night;
  Status status = Status::kPass;
  std::string host;
  std::string build;
  Figures figures;
};

// The file's contents are at fault, and not a lock, a full disk or a permission.
struct DamagedHistory : HarnessError {
  using HarnessError::HarnessError;
};

struct ForeignDatabase : UsageError {
  using UsageError::UsageError;
};

// Nights, rows, raw samples, builds and findings, in SQLite. Every write is on the disk when it
// returns. A failure is a HarnessError that names the file.
class History {
 public:
  enum class Access { kRead, kWrite, kCreate };

  static std::filesystem::path FileIn(const std::filesystem::path& results);

  // Opens the history of a results folder. Unless it may create one, its absence is a UsageError.
  History(const std::filesystem::path& results, Access access);
  History();  // An empty one in memory.
  ~History();

  // Runs `writes` so that all of them are stored, or none.
  void Atomically(const std::function<void()>& writes);

  // Gives a night without a number the next one.
  void Save(Night& night);
  bool HasNight(const std::string& id) const;
  std::optional<Night> FindNight(const std::string& id) const;
  // Newest first. An empty suite means any.
  std::vector<Night> LastNights(int count, const std::string& suite = "") const;

  // Newest first, and one at a time.
  void ForEachNight(const std::function<void(Night)>& visit) const;
  std::set<std::string> NightIds() const;

  void Save(const Night& night, const Row& row);
  std::vector<Row> Rows(const Night& night) const;  // In the order of their keys.
  std::map<std::string, std::vector<std::string>> KeysByModel() const;

  std::vector<std::string> Suites() const;

  // These look at the finished nights of one suite: another may run the same case on another build.
  // A row from `host`, where there is one, goes before a later one from another. An imported
  // row never counts, as its build cannot run.
  std::optional<Row> LastPassingRow(const std::string& suite, const std::string& key,
                                    const std::string& host = "") const;
  Series ReadSeries(const std::string& suite, const std::string& key, const std::string& host,
                    int nights = 30) const;
  // The last `count` up to night number `until`, oldest first.
  std::vector<Point> Points(const std::string& suite, const std::string& key, long until,
                            int count) const;
  CaseRecord Recall(const std::string& suite, const std::string& key) const;
  std::optional<Night> LastFinishedNight(const std::string& suite) const;
  std::vector<Task> LastPlan(const std::string& suite) const;
  // That of the last row with this key in which the build ran, also as the baseline.
  std::optional<Task> LastTaskOf(const std::string& key, const std::string& build) const;

  // Gives a case of the suite the key and names of `now`, in every row, sample and finding.
  void RenameCase(const std::string& suite, const std::string& old_key, const Case& now);

  // `series` names the two builds and the stage.
  void Add(const Night& night, const std::string& key, const std::string& series, const Pair& pair);
  std::vector<Pair> Pairs(const Night& night, const std::string& key,
                          const std::string& series) const;
  std::vector<std::pair<std::string, Pair>> Pairs(const Night& night) const;  // With their series.

  void Save(const Build& build);
  std::optional<Build> FindBuild(const std::string& id) const;

  void Save(const std::string& build, const std::string& subject, const Inspection& inspection);
  std::optional<Inspection> FindInspection(const std::string& build,
                                           const std::string& subject) const;

  // Gives a finding without an id the next one.
  void Save(Finding& finding);
  std::optional<Finding> FindFinding(const std::string& id) const;
  std::vector<Finding> Findings(State state,
                                const std::string& suite = "") const;  // Empty for any.

  // The builds of each suite's last nights, of each case's last passing row and anchors, and of
  // open findings. `suite` keeps those of `nights` nights, and any other as its last night said.
  std::set<std::string> NeededBuilds(const std::string& suite, int nights) const;
  std::set<std::string> BuildIds() const;
  // Removes the raw samples of all but the suite's last `nights` nights, and the inspections of
  // `unused` builds. Rows, findings and the descriptions of builds stay for good. Returns the ids
  // of the older nights.
  std::vector<std::string> Prune(const std::string& suite, int nights,
                                 const std::set<std::string>& unused);

  void ForgetInspections(const std::set<std::string>& builds);

  // Reads every page, and throws if one is damaged.
  void RequireIntact() const;
  // Replaces a build's record.
  void Overwrite(const Build& build);
  // Rewrites the file, so that nothing that was replaced lingers in it.
  void Compact();

  // A part of a night is measured into a copy of the history, and then merged into the original.
  void CopyTo(const std::filesystem::path& results) const;
  // Takes the copy's unfinished night of the same plan for `night`. Returns false if it has none.
  bool Merge(const std::filesystem::path& results, const Night& night);

 private:
  class Query;

  void Open(const std::string& file, Access access);
  long OldestKept(const std::string& suite, int nights) const;

  std::unique_ptr<SQLite::Database> database_;
};

}  // namespace nightbench
