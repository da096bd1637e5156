#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/records/row.h"

// Rows in the formats of PyTorch's benchmarks/dynamo and of the Inductor CPU dashboard.
namespace nightbench {

// Upstream's unit of memory on a CPU is a hundredth of a gigabyte.
inline constexpr double kUpstreamMemoryUnitMb = 1e7 / (1 << 20);

enum class Scenario { kPerformance, kAccuracy };

// Each ends with a newline.
std::string UpstreamHeader(Scenario scenario);
std::string UpstreamLine(Scenario scenario, const Row& row);
std::string TimingLine(const Row& row);

// The 15 columns that compare a row with its reference: latencies in seconds, then four ratios that
// are worse below 1. A figure that is not known is empty. The first cell is not escaped.
inline constexpr int kComparisonRatios = 4;
const std::vector<std::string>& ComparisonColumns();
std::vector<std::string> ComparisonCells(const Row& row);
std::string ComparisonCsv(std::span<const Row> rows);

// The contents of a night's files, by relative path. Upstream's rows name only a model, so each
// backend, precision, shape mode and thread count gets files of its own.
std::map<std::filesystem::path, std::string> UpstreamFiles(std::span<const Row> rows);

// Our name for upstream's inductor and aot_inductor; any other name as it is.
std::string BackendFromUpstream(const std::string& name);

// What one of upstream's status words means here.
std::optional<Status> StatusFromUpstream(const std::string& word);

}  // namespace nightbench
