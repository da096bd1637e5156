#include "harness/history/history.h"

#include <SQLiteCpp/SQLiteCpp.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include <SQLiteCpp/Backup.h>
#include <sqlite3.h>
#include "harness/base/error.h"
#include "harness/base/text.h"
#include "harness/history/query.h"
#include "harness/history/schema.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

// Its parameter is the suite. CROSS keeps the rows, which have the index by key, as the outer loop.
constexpr std::string_view kFinishedRows =
    "rows CROSS JOIN nights ON rows.night = nights.number AND nights.finished AND suite = ?";

std::optional<long> FindingNumber(const std::string& id) {
  const bool prefixed = id.starts_with('F') || id.starts_with('f');
  return ParseNumber<long>(std::string_view(id).substr(prefixed));
}

void CopyDatabase(SQLite::Database& from, SQLite::Database& to, const std::string& file) {
  Explained(file, [&] {
    // Database::backup would leave the copy empty, and say nothing, if a writer held the lock.
    if (const int result = SQLite::Backup(to, from).executeStep(); result != SQLITE_DONE) {
      throw SQLite::Exception("the history that it copies is locked", result);
    }
  });
}

}  // namespace

fs::path History::FileIn(const fs::path& results) { return results / "history.sqlite"; }

History::History(const fs::path& results, Access access) {
  if (access == Access::kCreate) {
    fs::create_directories(results);
  } else if (!fs::exists(FileIn(results))) {
    throw UsageError(fmt::format("{} holds no history; name the folder of a night with --results",
                                 results.string()));
  }
  Open(fs::absolute(FileIn(results)), access);
}

History::History() { Open(":memory:", Access::kCreate); }

History::~History() = default;

void History::Open(const std::string& file, Access access) {
  constexpr int kBusyTimeoutMs = 60'000;
  // Even a reader opens for writing where it may: a killed writer's journal must be rolled back.
  const int flags = SQLite::OPEN_READWRITE | (access == Access::kCreate ? SQLite::OPEN_CREATE : 0);
  database_ = Explained(
      file, [&] { return std::make_unique<SQLite::Database>(file, flags, kBusyTimeoutMs); });

  // With the default, FULL, a power cut can still undo the last commit.
  Query(*this, "PRAGMA synchronous = EXTRA").Run();
  const auto version = [&] { return Query(*this, "PRAGMA user_version").Number(); };
  if (Query(*this, "SELECT count(*) FROM sqlite_schema").Number() > 0 &&
      Query(*this, "PRAGMA application_id").Number() != kApplicationId) {
    throw ForeignDatabase(file + " is not a nightbench history");
  }
  const long latest = std::ssize(Migrations());
  if (version() > latest) throw UsageError(file + " was written by a later release of nightbench");
  if (version() < latest && access == Access::kRead) {
    // A reader may have no right to write, and the owner may still run the older release.
    auto copy = std::make_unique<SQLite::Database>("", SQLite::OPEN_READWRITE);
    CopyDatabase(*database_, *copy, file);
    database_ = std::move(copy);
  }
  if (version() < latest) {
    AddMigrationFunctions(*database_);
    Atomically([&] {
      for (long from = version(); from < latest; ++from) {
        database_->exec(fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {}",
                                    Migrations()[from], kApplicationId, from + 1));
      }
    });
  }
  if (access == Access::kRead) Query(*this, "PRAGMA query_only = ON").Run();
}

void History::Atomically(const std::function<void()>& writes) {
  Explained(database_->getFilename(), [&] {
    SQLite::Transaction transaction(*database_, SQLite::TransactionBehavior::IMMEDIATE);
    writes();
    transaction.commit();
  });
}

void History::Save(Night& night) {
  if (night.number == 0) night.number = Query(*this, "SELECT max(number) FROM nights").Number() + 1;
  const int finished =
      night.state == NightState::kComplete || night.state == NightState::kIncomplete;
  // A lone row that moved cannot say whether it was the host or the row.
  const int host_moved = std::ranges::any_of(night.findings, [](const Finding& finding) {
    return finding.kind == Kind::kHost && finding.items.size() != 1;
  });
  // REPLACE would also delete, in silence, another night with this id.
  Query(*this,
        "INSERT INTO nights VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (number) "
        "DO UPDATE SET finished = ?4, host_moved = ?5, data = ?6",
        night.number, night.id, night.suite, finished, host_moved, Dump(night))
      .Run();
}

bool History::HasNight(const std::string& id) const {
  return Query(*this, "SELECT count(*) FROM nights WHERE id = ?", id).Number() > 0;
}

std::optional<Night> History::FindNight(const std::string& id) const {
  return Query(*this, "SELECT data FROM nights WHERE id = ?", id).One<Night>();
}

std::vector<Night> History::LastNights(int count, const std::string& suite) const {
  return Query(*this, "SELECT data FROM nights WHERE ? IN ('', suite) ORDER BY number DESC LIMIT ?",
               suite, count)
      .All<Night>();
}

void History::ForEachNight(const std::function<void(Night)>& visit) const {
  Query nights(*this, "SELECT data FROM nights ORDER BY number DESC");
  while (nights.Next()) visit(nights.Get<Night>());
}

std::set<std::string> History::NightIds() const {
  return Query(*this, "SELECT id FROM nights").Texts();
}

void History::Save(const Night& night, const Row& row) {
  const Change* change = Headline(row);
  const int build_moved = change && change->paired && Moved(change->verdict);
  Query(*this, "REPLACE INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", night.number,
        row.key, NameOf(row.task.subject), Name(row.status), row.host, row.build,
        row.baseline_build, row.workload, row[Metric::kLatency], Dump(row.figures), build_moved,
        row.elapsed_s, Dump(row))
      .Run();
}

std::vector<Row> History::Rows(const Night& night) const {
  return Query(*this, "SELECT data FROM rows WHERE night = ? ORDER BY key", night.number)
      .All<Row>();
}

std::optional<Row> History::LastPassingRow(const std::string& suite, const std::string& key,
                                           const std::string& host) const {
  auto row = Query(*this,
                   fmt::format("SELECT rows.data FROM {} WHERE key = ? AND status = 'pass' "
                               "AND ? IN ('', host) AND host != ? ORDER BY night DESC LIMIT 1",
                               kFinishedRows),
                   suite, key, host, kImportedHost)
                 .One<Row>();
  return row || host.empty() ? row : LastPassingRow(suite, key);
}

Series History::ReadSeries(const std::string& suite, const std::string& key,
                           const std::string& host, int nights) const {
  Query query(*this,
              fmt::format("SELECT * FROM (SELECT figures, id, "
                          "build_moved OR host_moved, workload, night FROM {} WHERE key = ? "
                          "AND host = ? AND status = 'pass' AND latency > 0 "
                          "ORDER BY night DESC LIMIT ?) ORDER BY night",
                          kFinishedRows),
              suite, key, host, nights);
  enum Column { kNight = 1, kExplained, kWorkload };
  Series series;
  std::string workload;
  while (query.Next()) {
    if (workload != query[kWorkload].getString()) series = {};
    workload = query[kWorkload].getString();
    const auto figures = query.Get<Figures>();
    if (!series.nights.empty() && !query[kExplained].getInt()) {
      series.unexplained_steps.push_back(
          std::log(figures[Metric::kLatency].value() / series.values[Metric::kLatency].back()));
    }
    series.nights.push_back(query[kNight].getString());
    for (Metric metric : AllMetrics()) {
      if (figures[metric] > 0) series.values[metric].push_back(*figures[metric]);
    }
  }
  return series;
}

std::vector<Point> History::Points(const std::string& suite, const std::string& key, long until,
                                   int count) const {
  Query query(*this,
              fmt::format("SELECT figures, night, id, status, "
                          "host, build FROM {} WHERE key = ? AND night <= ? "
                          "ORDER BY night DESC LIMIT ?",
                          kFinishedRows),
              suite, key, until, count);
  enum Column { kNumber = 1, kNight, kStatus, kHost, kBuild };
  std::vector<Point> points;
  while (query.Next()) {
    Point& point = points.emplace_back(query[kNumber].getInt64(), query[kNight].getString(),
                                       Named<Status>(query[kStatus].getText()).value(),
                                       query[kHost].getString(), query[kBuild].getString());
    const auto figures = query.Get<Figures>();
    for (Metric metric : AllMetrics()) {
      if (figures[metric] > 0) point.figures[metric] = figures[metric];
    }
  }
  std::ranges::reverse(points);
  return points;
}

std::map<std::string, std::vector<std::string>> History::KeysByModel() const {
  // Hops from key to key in the index, where DISTINCT would read every night of each.
  Query query(*this,
              "WITH RECURSIVE keys(name) AS (SELECT min(key) FROM rows UNION ALL "
              "SELECT (SELECT min(key) FROM rows WHERE key > name) FROM keys WHERE name NOT NULL) "
              "SELECT (SELECT model FROM rows WHERE key = name), name FROM keys "
              "WHERE name NOT NULL");
  std::map<std::string, std::vector<std::string>> keys;
  while (query.Next()) keys[query[0].getString()].push_back(query[1].getString());
  return keys;
}

std::vector<std::string> History::Suites() const {
  return Query(*this, "SELECT DISTINCT json_quote(suite) FROM nights ORDER BY suite")
      .All<std::string>();
}

CaseRecord History::Recall(const std::string& suite, const std::string& key) const {
  Query query(*this,
              fmt::format("SELECT night, elapsed_s FROM {} WHERE key = ? AND status != 'skipped' "
                          "ORDER BY night DESC LIMIT 1",
                          kFinishedRows),
              suite, key);
  return query.Next() ? CaseRecord{query[0].getInt64(), query[1].getDouble()} : CaseRecord{};
}

std::optional<Night> History::LastFinishedNight(const std::string& suite) const {
  return Query(*this,
               "SELECT data FROM nights WHERE suite = ? AND finished ORDER BY number DESC LIMIT 1",
               suite)
      .One<Night>();
}

std::vector<Task> History::LastPlan(const std::string& suite) const {
  return Query(*this,
               "SELECT json_extract(data, '$.task') FROM rows WHERE night = "
               "(SELECT max(number) FROM nights WHERE suite = ? AND finished) ORDER BY key",
               suite)
      .All<Task>();
}

std::optional<Task> History::LastTaskOf(const std::string& key, const std::string& build) const {
  return Query(*this,
               "SELECT data -> '$.task' FROM rows WHERE key = ? AND ? IN (build, baseline_build) "
               "ORDER BY night DESC LIMIT 1",
               key, build)
      .One<Task>();
}

void History::Add(const Night& night, const std::string& key, const std::string& series,
                  const Pair& pair) {
  Query(*this,
        "INSERT INTO pairs SELECT ?1, ?2, ?3, count(*), ?4 FROM pairs "
        "WHERE night = ?1 AND key = ?2 AND series = ?3",
        night.number, key, series, Dump(pair))
      .Run();
}

std::vector<Pair> History::Pairs(const Night& night, const std::string& key,
                                 const std::string& series) const {
  return Query(
             *this,
             "SELECT data FROM pairs WHERE night = ? AND key = ? AND series = ? ORDER BY position",
             night.number, key, series)
      .All<Pair>();
}

std::vector<std::pair<std::string, Pair>> History::Pairs(const Night& night) const {
  Query query(*this, "SELECT data, series FROM pairs WHERE night = ?", night.number);
  std::vector<std::pair<std::string, Pair>> pairs;
  while (query.Next()) pairs.emplace_back(query[1].getString(), query.Get<Pair>());
  return pairs;
}

void History::Save(const std::string& build, const std::string& subject,
                   const Inspection& inspection) {
  Query(*this, "REPLACE INTO inspections VALUES (?, ?, ?)", build, subject, Dump(inspection)).Run();
}

std::optional<Inspection> History::FindInspection(const std::string& build,
                                                  const std::string& subject) const {
  return Query(*this, "SELECT data FROM inspections WHERE build = ? AND subject = ?", build,
               subject)
      .One<Inspection>();
}

void History::Save(Finding& finding) {
  if (finding.id.empty()) {
    finding.id = fmt::format("F{}", Query(*this, "SELECT max(number) FROM findings").Number() + 1);
  }
  Query(*this, "REPLACE INTO findings VALUES (?, ?, ?)", FindingNumber(finding.id).value(),
        Name(finding.state), Dump(finding))
      .Run();
}

std::optional<Finding> History::FindFinding(const std::string& id) const {
  return Query(*this, "SELECT data FROM findings WHERE number = ?", FindingNumber(id).value_or(0))
      .One<Finding>();
}

std::vector<Finding> History::Findings(State state, const std::string& suite) const {
  return Query(*this,
               "SELECT data FROM findings WHERE state = ? AND ? IN ('', (SELECT suite FROM nights "
               "WHERE id = json_extract(findings.data, '$.opened'))) ORDER BY number",
               Name(state), suite)
      .All<Finding>();
}

void History::RequireIntact() const {
  Query check(*this, "PRAGMA quick_check(1)");
  if (check.Next() && check[0].getString() != "ok") {
    throw DamagedHistory(fmt::format("the history {} is damaged: {}", database_->getFilename(),
                                     Replace(check[0].getString(), "\n", " ")));
  }
  ForEachNight([](const Night&) {});
  Findings(State::kOpen);
  Query empty(*this,
              "SELECT id FROM nights WHERE finished AND NOT EXISTS (SELECT 1 FROM rows WHERE night "
              "= number)");
  if (empty.Next()) {
    throw DamagedHistory(fmt::format("the history {} lacks the rows of night {}",
                                     database_->getFilename(), empty[0].getString()));
  }
  Query broken(*this, "SELECT key FROM rows WHERE NOT json_valid(data)");
  if (broken.Next()) {
    throw DamagedHistory(fmt::format("the history {} has a damaged row of {}",
                                     database_->getFilename(), broken[0].getString()));
  }
}

void History::Compact() { Query(*this, "VACUUM").Run(); }

void History::CopyTo(const fs::path& results) const {
  fs::create_directories(results);
  fs::remove(FileIn(results));
  const std::string file = fs::absolute(FileIn(results));
  SQLite::Database copy = Explained(
      file, [&] { return SQLite::Database(file, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE); });
  CopyDatabase(*database_, copy, file);
}

bool History::Merge(const fs::path& results, const Night& night) {
  const std::vector<Night> theirs = History(results, Access::kWrite).LastNights(1, night.suite);
  if (theirs.empty() || theirs[0].state != NightState::kRunning || theirs[0].plan != night.plan) {
    return false;
  }
  Query(*this, "ATTACH ? AS part", fs::absolute(FileIn(results)).string()).Run();
  Atomically([&] {
    for (const char* table : {"rows", "pairs"}) {
      database_->exec(
          fmt::format("CREATE TEMP TABLE moved AS SELECT * FROM part.{0} WHERE night = {1};"
                      "UPDATE moved SET night = {2};"
                      "INSERT OR IGNORE INTO {0} SELECT * FROM moved; DROP TABLE moved",
                      table, theirs[0].number, night.number));
    }
    for (const char* table : {"builds", "path_lists", "inspections"}) {
      Query(*this, fmt::format("INSERT OR IGNORE INTO {0} SELECT * FROM part.{0}", table)).Run();
    }
  });
  Query(*this, "DETACH part").Run();
  return true;
}

}  // namespace nightbench
