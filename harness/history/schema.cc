#include "harness/history/schema.h"
#include "harness/records/differences.h"
#include "harness/records/json.h"

#include <SQLiteCpp/Database.h>
#include <sqlite3.h>
#include <array>
#include <nlohmann/json.hpp>

namespace nightbench {
namespace {

// A record is whole in `data`, as JSON. The other columns repeat what queries need.
// Users hold histories of every released version, so add a version and never edit one.
constexpr std::string_view kVersion1 = R"(
  CREATE TABLE nights (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, suite TEXT NOT NULL,
    finished INTEGER NOT NULL, host_moved INTEGER NOT NULL, data TEXT NOT NULL);
  CREATE TABLE rows (night INTEGER NOT NULL, key TEXT NOT NULL, model TEXT NOT NULL,
    status TEXT NOT NULL, host TEXT NOT NULL, build TEXT NOT NULL, baseline_build TEXT NOT NULL,
    workload TEXT NOT NULL, latency REAL, baseline REAL, speedup REAL, compile REAL, memory REAL,
    build_moved INTEGER NOT NULL, elapsed_s REAL NOT NULL, data TEXT NOT NULL,
    PRIMARY KEY (key, night));
  CREATE INDEX rows_by_night ON rows (night);
  CREATE TABLE pairs (night INTEGER NOT NULL, key TEXT NOT NULL, series TEXT NOT NULL,
    position INTEGER NOT NULL, data TEXT NOT NULL, PRIMARY KEY (night, key, series, position));
  CREATE TABLE builds (id TEXT PRIMARY KEY, data TEXT NOT NULL);
  CREATE TABLE inspections (build TEXT NOT NULL, subject TEXT NOT NULL, data TEXT NOT NULL,
    PRIMARY KEY (build, subject));
  CREATE TABLE findings (number INTEGER PRIMARY KEY, state TEXT NOT NULL, data TEXT NOT NULL);
  CREATE INDEX findings_by_state ON findings (state);
)";

// Metrics share one column, so that a new one needs no migration. Builds share their lists of
// paths, and know when they were first seen. Only they keep the values of variables, since a
// finding is shown again on later nights.
constexpr std::string_view kVersion2 = R"(
  ALTER TABLE rows RENAME TO old_rows;
  CREATE TABLE rows (night INTEGER NOT NULL, key TEXT NOT NULL, model TEXT NOT NULL,
    status TEXT NOT NULL, host TEXT NOT NULL, build TEXT NOT NULL, baseline_build TEXT NOT NULL,
    workload TEXT NOT NULL, latency REAL, figures TEXT NOT NULL, build_moved INTEGER NOT NULL,
    elapsed_s REAL NOT NULL, data TEXT NOT NULL, PRIMARY KEY (key, night));
  INSERT INTO rows SELECT night, key, model, status, host, build, baseline_build, workload, latency,
    json_object('latency', data -> '$.latency_ms', 'baseline', data -> '$.baseline_ms',
      'speedup', data -> '$.speedup', 'compile', data -> '$.compile_s',
      'memory', data -> '$.peak_rss_mb'),
    build_moved, elapsed_s, data FROM old_rows;
  DROP TABLE old_rows;
  CREATE INDEX rows_by_night ON rows (night);
  CREATE TABLE path_lists (id TEXT PRIMARY KEY, data TEXT NOT NULL);
  UPDATE builds SET data = json_set(data, '$.recorded', first.started) FROM (
    SELECT used.value AS id, min(nights.data ->> '$.started') AS started
    FROM rows JOIN nights ON night = number, json_each(json_array(build, baseline_build)) AS used
    GROUP BY used.value) AS first WHERE builds.id = first.id;
  UPDATE rows SET data = without_private_values(data) WHERE instr(data, '"variable ');
  UPDATE nights SET data = without_private_values(data) WHERE instr(data, '"variable ');
  UPDATE findings SET data = without_private_values(data) WHERE instr(data, '"variable ');
)";

void WithoutPrivateValuesInSql(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
  auto record = nlohmann::json::parse(reinterpret_cast<const char*>(sqlite3_value_text(*arguments)),
                                      nullptr, /*allow_exceptions=*/false);
  if (record.is_discarded()) return sqlite3_result_value(context, *arguments);
  HidePrivateValues(record);
  sqlite3_result_text(context, Dump(record).c_str(), -1, SQLITE_TRANSIENT);
}

}  // namespace

std::span<const std::string_view> Migrations() {
  static constexpr std::array kMigrations = {kVersion1, kVersion2};
  return kMigrations;
}

void AddMigrationFunctions(SQLite::Database& database) {
  database.createFunction("without_private_values", 1, /*abDeterministic=*/true, nullptr,
                          WithoutPrivateValuesInSql);
}

}  // namespace nightbench
