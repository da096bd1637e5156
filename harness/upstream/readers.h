#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/records/row.h"
#include "harness/upstream/formats.h"

// Every fault in a file is a UsageError that names it, and so is a file of another kind.
namespace nightbench {

// What upstream's rows leave unsaid.
struct Labels {
  std::optional<std::string> backend, precision, shape;
  std::optional<int> threads;
};

// Fills the gaps in `labels` from the names of a file and of its folder.
Labels WithHints(Labels labels, const std::filesystem::path& file);

struct Imported {
  std::vector<Row> rows;  // At least one, with distinct keys.
  Scenario scenario = Scenario::kPerformance;
  std::string date = {};  // "2023-12-04", if a name says so.
  std::map<std::string, std::string> versions = {};
};

// A performance or accuracy CSV file, TorchBench's metrics, or the folder of one nightly.
Imported ReadUpstream(const std::filesystem::path& path, const Labels& labels);

// Each reads one file, and gives its rows the labels of `like`.
Imported ReadDynamoCsv(const std::filesystem::path& file, const Case& like);
Imported ReadTorchBench(const std::filesystem::path& file, const Case& like);

}  // namespace nightbench
