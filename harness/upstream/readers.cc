#include "harness/upstream/readers.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>
#include <set>
#include <span>

#include "harness/base/csv.h"
#include "harness/base/error.h"
#include "harness/base/text.h"
#include "harness/config/config.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

// Of the innermost name that holds one: 2023_12_04, 2023-12-04 or metrics-20231204093000.json.
std::string DateIn(const fs::path& path) {
  static const std::regex kDate(R"((?:^|metrics-)(20\d\d)[-_]?(0[1-9]|1[0-2])[-_]?([0-3]\d))");
  std::string date;
  for (const fs::path& name : fs::weakly_canonical(path)) {
    const std::string text = name;
    if (std::smatch part; std::regex_search(text, part, kDate)) date = part.format("$1-$2-$3");
  }
  return date;
}

std::string WithoutBatch(Case of) {
  of.batch.reset();
  return Key(of);
}

// Upstream appends, so a later row replaces an earlier one. A failed row has no batch, and stands
// for every batch of its model.
std::vector<Row> Latest(std::vector<Row> appended) {
  std::map<std::string, std::vector<Row>> models;
  for (Row& row : appended) {
    std::vector<Row>& rows = models[WithoutBatch(row.executed)];
    const size_t replaced = std::erase_if(rows, [&](const Row& earlier) {
      return earlier.key == row.key || !earlier.executed.batch || !row.executed.batch;
    });
    if (replaced > 0) row.notes.emplace_back("it is listed more than once; the last row counts");
    rows.push_back(std::move(row));
  }
  std::vector<Row> latest;
  for (auto& [model, rows] : models) std::ranges::move(rows, std::back_inserter(latest));
  return latest;
}

Imported ReadOne(const fs::path& file, const Labels& given) {
  const Labels labels = WithHints(given, file);
  const bool metrics = Lowercase(file.extension().string()) == ".json";
  Case like;
  like.backend = labels.backend.value_or(metrics ? "torchbench" : "inductor");
  like.precision = labels.precision.value_or(like.precision);
  like.shape = labels.shape.value_or(like.shape);
  like.threads = labels.threads.value_or(0);
  return metrics ? ReadTorchBench(file, like) : ReadDynamoCsv(file, like);
}

// A wrong answer gets no speedup, and a crash leaves upstream's performance file without a row.
void AddAccuracy(const std::vector<Row>& checked, std::vector<Row>& timed) {
  std::multimap<std::string, size_t> positions;
  for (size_t i = 0; i < timed.size(); ++i) positions.emplace(WithoutBatch(timed[i].executed), i);
  for (const Row& check : checked) {
    const auto [first, last] = positions.equal_range(check.key);
    for (auto position = first; position != last; ++position) {
      Row& row = timed[position->second];
      if (Failed(check)) row = BlankRow(row.task, check.status, check.reason);
      row.accuracy = check.accuracy;
    }
    if (first != last) continue;
    timed.push_back(Failed(check) ? check
                                  : BlankRow(check.task, Status::kFailToRun,
                                             "it has an accuracy row, and no performance row"));
  }
}

std::map<std::string, std::string> ReadVersions(const fs::path& path) {
  const CsvFile file(path, [](const CsvFile::Record& record) {
    return record.Column("name") && record.Column("commit");
  });
  if (file.records().empty()) throw UsageError(path.string() + " has no columns name and commit");
  const size_t name = *file.records().front().Column("name");
  const size_t commit = *file.records().front().Column("commit");
  std::map<std::string, std::string> versions;
  for (const auto& [line, cells] : std::span(file.records()).subspan(1)) {
    if (cells.size() <= std::max(name, commit)) file.Fail(line, "it has no name or no commit");
    if (!cells[name].empty()) versions[cells[name]] = cells[commit];
  }
  return versions;
}

Imported ReadFolder(const fs::path& folder, const Labels& labels) {
  const std::set<fs::path> files(fs::recursive_directory_iterator(folder), {});
  Imported night;
  std::map<Scenario, std::vector<Row>> rows;
  std::set<std::string> dates;
  for (const fs::path& file : files) {
    const std::string name = Lowercase(file.filename().string());
    if (name.starts_with("._")) continue;  // macOS keeps a file's attributes under this name.
    if (name == "version.csv") night.versions = ReadVersions(file);
    if (!name.ends_with("_performance.csv") && !name.ends_with("_accuracy.csv")) continue;
    dates.insert(night.date = DateIn(file));
    Labels own = labels;
    if (file.parent_path().filename().string().starts_with("single_thread")) own.threads = 1;
    Imported part = ReadOne(file, own);
    std::ranges::move(part.rows, std::back_inserter(rows[part.scenario]));
    if (rows[part.scenario].size() > kMaxCases) {
      throw UsageError(fmt::format("{} holds more than {} rows", folder.string(), kMaxCases));
    }
  }
  if (rows.empty()) {
    throw UsageError(folder.string() + " holds no *_performance.csv or *_accuracy.csv file");
  }
  if (dates.size() > 1) {
    throw UsageError(folder.string() + " holds several nights; name the folder of each");
  }
  night.scenario = rows.begin()->first;
  night.rows = Latest(std::move(rows.begin()->second));
  if (rows.size() > 1) AddAccuracy(Latest(std::move(rows[Scenario::kAccuracy])), night.rows);
  return night;
}

}  // namespace

Labels WithHints(Labels labels, const fs::path& file) {
  static const std::regex kFile(
      "(.+?)(?:_torchbench|_huggingface|_timm_models)?_(float32|amp|bfloat16|float16)_"
      "(inference|training)_.*");
  static const std::regex kExported(R"((static|dynamic)_(\d{1,5})_threads)");
  const std::string name = Lowercase(file.filename().string());
  const std::string folder = fs::absolute(file).parent_path().filename();
  std::smatch part;
  if (std::regex_match(name, part, kFile)) {
    if (!labels.backend) labels.backend = part.str(1) + (part[3] == "training" ? "-train" : "");
    if (!labels.precision) labels.precision = part[2] == "float32" ? "fp32" : part.str(2);
  }
  if (std::regex_match(folder, part, kExported)) {
    if (!labels.shape) labels.shape = part[1];
    if (!labels.threads) labels.threads = std::stoi(part[2]);
  }
  if (!labels.threads && folder.starts_with("single_thread")) labels.threads = 1;
  return labels;
}

Imported ReadUpstream(const fs::path& path, const Labels& labels) {
  if (fs::is_directory(path)) return ReadFolder(path, labels);
  Imported imported = ReadOne(path, labels);
  imported.rows = Latest(std::move(imported.rows));
  imported.date = DateIn(path);
  return imported;
}

}  // namespace nightbench
