#pragma once

#include <SQLiteCpp/SQLiteCpp.h>
#include <fmt/format.h>

#include <sqlite3.h>
#include <nlohmann/json.hpp>

#include "harness/base/error.h"
#include "harness/history/history.h"
#include "harness/records/json.h"

// For the files that implement History.
namespace nightbench {

template <typename Action>
auto Explained(const std::string& file, Action action) {
  try {
    return action();
  } catch (const SQLite::Exception& error) {
    const std::string text = fmt::format("cannot use the history {}: {}", file, error.what());
    // SQLITE_ERROR is for a missing table, or a record that is no JSON.
    const int code = error.getErrorCode();
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
      throw DamagedHistory(text);
    throw HarnessError(text);
  } catch (const nlohmann::json::exception& error) {
    throw DamagedHistory(
        fmt::format("the history {} has a damaged record: {}", file, error.what()));
  }
}

// A statement with its parameters bound.
class History::Query {
 public:
  template <typename... Parameters>
  Query(const History& history, const std::string& text, const Parameters&... parameters)
      : file_(history.database_->getFilename()),
        statement_(Explained(file_, [&] { return SQLite::Statement(*history.database_, text); })) {
    (Bind(parameters), ...);
  }

  bool Next() {
    return Explained(file_, [&] { return statement_.executeStep(); });
  }
  void Run() { Next(); }
  SQLite::Column operator[](int column) const { return statement_.getColumn(column); }
  long Number() { return Next() ? (*this)[0].getInt64() : 0; }

  // The JSON in the first column.
  template <typename Record>
  Record Get() {
    return Explained(file_,
                     [&] { return nlohmann::json::parse((*this)[0].getText()).get<Record>(); });
  }
  template <typename Record>
  std::optional<Record> One() {
    return Next() ? std::make_optional<Record>(Get<Record>()) : std::nullopt;
  }
  template <typename Record>
  std::vector<Record> All() {
    std::vector<Record> records;
    while (Next()) records.push_back(Get<Record>());
    return records;
  }

  std::set<std::string> Texts() {
    std::set<std::string> texts;
    while (Next()) texts.insert((*this)[0].getString());
    return texts;
  }

 private:
  template <typename Value>
  void Bind(const Value& value) {
    statement_.bind(++bound_, value);
  }
  void Bind(const std::optional<double>& value) {
    ++bound_;
    if (value) statement_.bind(bound_, *value);
  }

  const std::string& file_;
  SQLite::Statement statement_;
  int bound_ = 0;
};

}  // namespace nightbench
