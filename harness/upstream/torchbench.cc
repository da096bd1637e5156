#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <regex>

#include "harness/base/csv.h"
#include "harness/base/error.h"
#include "harness/base/files.h"
#include "harness/base/parse_json.h"
#include "harness/base/text.h"
#include "harness/config/config.h"
#include "harness/upstream/readers.h"

namespace nightbench {
namespace {

using nlohmann::json;

// "test_eval[resnet50-cpu-eager]" or "resnet50-eval". A name of another form is the model's.
Case CaseOf(const std::string& test, Case of) {
  static const std::regex kBracketed(R"(test_(eval|train)\[(.+)-(\w+)-(\w+)\])");
  static const std::regex kPlain(R"((.+)-(eval|train))");
  of.model = test;
  if (std::smatch part; std::regex_match(test, part, kBracketed)) {
    of.model = part[2];
    of.backend += "-" + part.str(4) + (part[3] == "cpu" ? "" : "-" + part.str(3));
    if (part[1] == "train") of.backend += "-train";
  } else if (std::regex_match(test, part, kPlain)) {
    of.model = part[1];
    if (part[2] == "train") of.backend += "-train";
  }
  return of;
}

std::optional<double> NumberIn(const json& value) {
  return ParseNumber<double>(value.is_string() ? value.get<std::string>() : value.dump());
}

json Parse(const std::filesystem::path& file) {
  try {
    return ParseJson(ReadFile(file, kMaxCsvBytes));
  } catch (const std::invalid_argument& error) {
    throw UsageError(
        fmt::format("{} is not whole JSON with finite numbers: {}", file.string(), error.what()));
  }
}

}  // namespace

Imported ReadTorchBench(const std::filesystem::path& file, const Case& like) {
  constexpr size_t kMaxNameLength = 500;
  constexpr double kMegabytesInGigabyte = 1024;
  json document = Parse(file);
  if (!document.is_object() || !document["metrics"].is_object()) {
    throw UsageError(file.string() + " is not a file of TorchBench metrics: it has no 'metrics'");
  }
  const json& metrics = document["metrics"];
  Imported imported;
  for (const auto& [name, value] : metrics.items()) {
    if (!name.ends_with("_latency")) continue;
    if (name.size() > kMaxNameLength || imported.rows.size() == kMaxCases) {
      throw UsageError(fmt::format("{} has more than {} tests, or a name of more than {} bytes",
                                   file.string(), kMaxCases, kMaxNameLength));
    }
    const std::string test = name.substr(0, name.rfind('_'));
    Task task;
    task.subject = CaseOf(test, like);
    Row& row = imported.rows.emplace_back(BlankRow(task));
    const auto latency = NumberIn(value);
    if (latency > 0 && std::isfinite(*latency)) {
      row[Metric::kLatency] = latency;
      const double memory =
          kMegabytesInGigabyte * NumberIn(metrics.value(test + "_cmem", json())).value_or(0);
      if (memory > 0 && std::isfinite(memory)) row[Metric::kMemory] = memory;
    } else if (latency == 0 || (!latency && value.is_string())) {
      row.status = Status::kFailToRun;
      row.reason = fmt::format("its latency is {:.200}", value.dump());
    } else {
      throw UsageError(
          fmt::format("{}: {} is {:.60}, not a time", file.string(), name, value.dump()));
    }
  }
  if (imported.rows.empty()) throw UsageError(file.string() + " has no metric named *_latency");
  for (const auto& [name, value] : document["environ"].items()) {
    if (value.is_string() && name.starts_with("pytorch_")) imported.versions[name] = value;
  }
  return imported;
}

}  // namespace nightbench
