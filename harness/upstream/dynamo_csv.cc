#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "harness/base/csv.h"
#include "harness/base/error.h"
#include "harness/base/text.h"
#include "harness/config/config.h"
#include "harness/upstream/readers.h"

namespace nightbench {
namespace {

using Record = CsvFile::Record;

bool IsHeader(const Record& record) {
  return record.Column("name") && (record.Column("abs_latency") || record.Column("accuracy"));
}

std::string OtherKind(const std::string& text) {
  const auto has = [lower = Lowercase(text)](const char* word) {
    return lower.find(word) != std::string::npos;
  };
  if (has("perf_speedup_target")) return "a list of speedup targets, which holds no results";
  if (has("_old") && has("_new")) return "a comparison table; give the two files that it compares";
  if (has("instruction_count")) return "a file of counts, which is for `nightbench check`";
  return "no performance or accuracy file: no header has name with abs_latency or accuracy";
}

class Table {
 public:
  Table(const CsvFile& file, const Case& like)
      : file_(file), header_(file.records().front()), like_(like) {
    for (const char* name : {"dev", "name", "batch_size", "speedup", "abs_latency",
                             "compilation_latency", "accuracy", "tag"}) {
      if (const auto column = header_.Column(name)) columns_[name] = *column;
    }
    for (const Record& record : file.records()) {
      if (columns_.contains("tag") && record.cells.size() >= header_.cells.size())
        tags_[ModelOf(record)].insert(Lowercase(Cell(record, "tag")));
    }
  }

  Scenario scenario() const {
    return columns_.contains("abs_latency") ? Scenario::kPerformance : Scenario::kAccuracy;
  }

  Row Read(const Record& record) const {
    CheckWhole(record);
    Task task;
    task.subject = like_;
    task.subject.model = Cell(record, "name");
    if (task.subject.model.empty()) file_.Fail(record.line, "the name is empty");
    const std::string device = Lowercase(Cell(record, "dev"));
    if (!device.empty() && device != "cpu") task.subject.backend += "-" + device;
    // A model's only tag names the run, and the next run may have another.
    const std::string tag = Lowercase(Cell(record, "tag"));
    if (!tag.empty() && tags_.at(ModelOf(record)).size() > 1) task.subject.backend += "-" + tag;
    Row row = BlankRow(task);
    scenario() == Scenario::kAccuracy ? ReadAccuracy(record, row) : ReadPerformance(record, row);
    row.key = Key(row.executed = row.task.subject);
    return row;
  }

 private:
  std::string Cell(const Record& record, const std::string& name) const {
    return columns_.contains(name) ? record.cells[columns_.at(name)] : "";
  }
  std::string ModelOf(const Record& record) const {
    return Lowercase(Cell(record, "dev") + " " + Cell(record, "name"));
  }

  double Number(const Record& record, const std::string& name) const {
    return file_.Number(record, columns_.at(name), name);
  }

  void CheckWhole(const Record& record) const {
    const size_t width = header_.cells.size();
    if (record.cells.size() < width ||
        !std::all_of(record.cells.begin() + width, record.cells.end(),
                     [](const std::string& cell) { return cell.empty(); })) {
      file_.Fail(record.line,
                 fmt::format("it has {} cells and the header {}{}", record.cells.size(), width,
                             record.cells.size() < width ? "; is the file truncated?" : ""));
    }
    // Upstream ends every line, and gives every figure six decimals.
    const auto decimals = [](const std::string& cell) {
      return cell.size() - std::min(cell.find('.'), cell.size() - 1) - 1;
    };
    const bool unended = &record == &file_.records().back() &&
                         file_.text().find_last_of("\r\n") + 1 != file_.text().size();
    for (const char* name : {"abs_latency", "compilation_latency"}) {
      if (unended && columns_.contains(name) && columns_.at(name) == width - 1 &&
          decimals(Cell(record, "speedup")) == 6 && decimals(Cell(record, name)) != 6) {
        file_.Fail(record.line,
                   "the file seems truncated in its last number; if not, end the line");
      }
    }
  }

  // The batch is left out: upstream checks another one than it times.
  void ReadAccuracy(const Record& record, Row& row) const {
    const std::string word = Lowercase(Cell(record, "accuracy"));
    const auto status = StatusFromUpstream(word);
    if (!status) file_.Fail(record.line, fmt::format("'{}' is no accuracy status", word));
    row.status = *status;
    if (Failed(row)) row.reason = "its accuracy run ended in " + word;
    if (word == "pass") row.accuracy.emplace().passed = true;
  }

  void ReadPerformance(const Record& record, Row& row) const {
    const auto fail = [&](Status status, const std::string& why) {
      row.status = status;
      row.reason = "its performance run " + why;
    };
    const std::string speedup = Cell(record, "speedup");
    if (const auto status = StatusFromUpstream(speedup); status && status != Status::kPass) {
      return fail(*status, "ended in " + speedup);
    }
    std::optional<double> batch;
    if (const std::string sizes = Cell(record, "batch_size"); sizes.starts_with('[')) {
      row.workload = sizes;
      row.notes.emplace_back("it ran a list of sizes, not one batch");
    } else if (columns_.contains("batch_size")) {
      batch = Number(record, "batch_size");
      if (*batch != std::floor(*batch) || *batch > kMaxSize) {
        file_.Fail(record.line, fmt::format("'{}' is no batch size", sizes));
      }
    }
    const double latency = Number(record, "abs_latency");
    const auto ratio = speedup.empty() ? std::nullopt : std::optional(Number(record, "speedup"));
    const double least = std::min({batch.value_or(1), latency, ratio.value_or(1)});
    if (least < 0) file_.Fail(record.line, "a batch size, speedup or latency is negative");
    if (batch > 0) row.task.subject.batch = static_cast<int>(*batch);
    if (least == 0) return fail(Status::kFailToRun, "failed: the row holds zeros");

    row[Metric::kLatency] = latency;
    row[Metric::kSpeedup] = ratio;
    if (ratio) row[Metric::kBaseline] = *ratio * latency;
    if (ratio && !std::isnormal(*row[Metric::kBaseline])) {
      file_.Fail(record.line, "the speedup and the latency give no time for the baseline");
    }
    // It is the difference of two warm-ups, so it can be negative.
    if (!Cell(record, "compilation_latency").empty() && Number(record, "compilation_latency") > 0) {
      row[Metric::kCompile] = Number(record, "compilation_latency");
    }
  }

  const CsvFile& file_;
  const Record& header_;
  const Case& like_;
  std::map<std::string, size_t> columns_;
  std::map<std::string, std::set<std::string>> tags_;  // By device and model.
};

}  // namespace

Imported ReadDynamoCsv(const std::filesystem::path& path, const Case& like) {
  const CsvFile file(path, IsHeader);
  if (file.records().empty()) {
    throw UsageError(fmt::format("{} is {}", path.string(), OtherKind(file.text())));
  }
  const Table table(file, like);
  Imported imported{{}, table.scenario()};
  for (const Record& record : file.records()) {
    // Files that were joined with cat repeat their header.
    if (record.cells != file.records().front().cells) imported.rows.push_back(table.Read(record));
    if (imported.rows.size() > kMaxCases) {
      file.Fail(record.line, fmt::format("there are more than {} rows", kMaxCases));
    }
  }
  if (imported.rows.empty()) throw UsageError(path.string() + " has a header and no rows");
  return imported;
}

}  // namespace nightbench
