#include "harness/commands/build_argument.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/history/history.h"
#include "harness/records/json.h"
#include "harness/source/workshop.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

std::optional<BuildSpec> ParseBuildArgument(const std::string& text, BuildSpec current) {
  std::error_code not_a_path;
  if (text == "current") return current;
  if (constexpr std::string_view kGit = "git:"; text.starts_with(kGit)) {
    if (!current.git) throw UsageError(text + " needs a --config whose build has a 'git' key");
    current.revision = text.substr(kGit.size());
    return current;
  }
  if (Trim(text).starts_with('{')) return ParseBuild(text, fs::current_path());
  if (fs::is_directory(text, not_a_path)) {
    current.folder = fs::canonical(text);
    current.worker.clear();
    current.git.reset();
  } else if (fs::is_regular_file(text, not_a_path)) {
    if (Lowercase(text).ends_with(".json")) {
      return ParseBuild(ReadFile(text, kMaxConfigBytes), fs::canonical(text).parent_path());
    }
    current.worker = fs::absolute(text);
    current.git.reset();
  } else if (const size_t equals = text.find('='); equals != 0 && equals != std::string::npos) {
    const nlohmann::json build = {{"env", {{text.substr(0, equals), text.substr(equals + 1)}}}};
    for (const auto& [name, value] : ParseBuild(Dump(build), fs::current_path()).environment) {
      current.environment[name] = value;
    }
  } else {
    return std::nullopt;
  }
  return current;
}

// The build that ran this backend in a night, and this model if the night had it.
Build BuildOfNight(const fs::path& results, const std::string& id, const Case& subject) {
  std::optional<History> history;
  if (fs::exists(History::FileIn(results))) history.emplace(results, History::Access::kRead);
  const auto night = history ? history->FindNight(id) : std::nullopt;
  if (!night) {
    throw UsageError(fmt::format("'{}' is no file, folder or NAME=VALUE, nor a night in {}", id,
                                 results.string()));
  }
  std::string build;
  for (const Row& row : history->Rows(*night)) {
    const Case& ran = row.task.subject;
    if (row.status != Status::kPass || (!build.empty() && ran.model != subject.model)) continue;
    if (row.task.baseline == subject.backend) build = row.baseline_build;
    if (ran.backend == subject.backend) build = row.build;
  }
  if (build.empty()) throw UsageError(fmt::format("night {} did not run {}", id, subject.backend));
  return history->FindBuild(build).value();
}

}  // namespace

std::optional<BuildSpec> SpecFromArgument(const std::string& option, const std::string& text,
                                          const Config& config) {
  try {
    const std::optional<BuildSpec> spec = ParseBuildArgument(text, config.build);
    if (!spec) return std::nullopt;
    Config with_it = config;
    with_it.build = *spec;
    return Built(with_it).build;
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", option, error.what()));
  }
}

Build BuildFromArgument(const std::string& option, const std::string& text, const Config& config,
                        const Planner& planner, const Case& subject) {
  if (const auto spec = SpecFromArgument(option, text, config))
    return planner.BuildOf(subject.backend, *spec);
  Build stored = BuildOfNight(config.results, text, subject);
  stored.program.secrets = planner.BuildOf(subject.backend, config.build).program.secrets;
  return stored;
}

}  // namespace nightbench
