#include "harness/report/command_lines.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "harness/base/text.h"
#include "harness/config/backends.h"
#include "harness/records/json.h"
#include "harness/report/figures.h"

namespace nightbench {
namespace {

// Empty where the default is right.
std::string AgainstArgument(const Task& task) {
  static const std::map<std::string, Backend> kBuiltIn = BuiltInBackends();
  const auto backend = kBuiltIn.find(task.subject.backend);
  if (task.baseline == (backend == kBuiltIn.end() ? "" : backend->second.baseline)) return "";
  return task.baseline.empty() ? "none" : task.baseline;
}

std::string BuildArgument(const Environment& variables) {
  if (variables.empty()) return "";
  if (variables.size() > 1) return Dump({{"env", variables}});
  return variables.begin()->first + "=" + variables.begin()->second;
}

}  // namespace

std::string ReproLine(const Finding& finding, const std::filesystem::path& results) {
  const bool stored = !results.empty() && finding.id.starts_with('F');
  if (!stored || !(IsLoss(finding.kind) || finding.kind == Kind::kFailure)) return "";
  return ShellJoin({"nightbench", "repro", finding.id, "--results", results});
}

std::string ReproLine(const Row& row, const std::filesystem::path& results) {
  return ShellJoin({"nightbench", "repro", row.key, "--night", row.night, "--results", results});
}

std::string RunLine(const Task& task, const Environment& variables) {
  const Case& of = task.subject;
  std::vector<std::string> dims, ranges;
  dims.reserve(of.dims.size());
  for (const auto& [name, size] : of.dims) dims.push_back(fmt::format("{}={}", name, size));
  ranges.reserve(of.ranges.size());
  for (const auto& [name, range] : of.ranges) {
    ranges.push_back(fmt::format("{}={}", name, fmt::join(range, ":")));
  }
  std::vector<std::string> words = {"nightbench", "run",
                                    of.model.starts_with('-') ? "--only=" + of.model : of.model};
  for (const auto& [option, value] : std::vector<std::pair<std::string, std::string>>{
           {"--backend", of.backend},
           {"--precision", of.precision},
           {"--shape", of.shape},
           {"--threads", FormatCount(of.threads)},
           {"--batch", FormatCount(of.batch)},
           {"--seq", FormatCount(of.seq)},
           {"--dims", fmt::to_string(fmt::join(dims, ","))},
           {"--ranges", fmt::to_string(fmt::join(ranges, ","))},
           {"--weights", of.weights},
           {"--inputs", of.inputs},
           {"--against", AgainstArgument(task)},
           {"--build", BuildArgument(variables)}}) {
    if (!value.empty()) words.insert(words.end(), {option, value});
  }
  return ShellJoin(words);
}

}  // namespace nightbench
