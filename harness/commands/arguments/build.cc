#include "harness/commands/arguments/build.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/history/history.h"
#include "harness/night/results.h"
#include "harness/night/sound_history.h"
#include "harness/records/json.h"
#include "harness/source/commit_builder.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

// A path sets the part of a build that the backend starts from; any other would change nothing.
void SetPath(const fs::path& path, Runtime runtime, BuildSpec& build) {
  const bool is_folder = fs::is_directory(path);
  build.git.reset();
  if (runtime == Runtime::kPython) {
    build.python = fs::absolute(is_folder ? path / "bin/python" : path);
    if (!fs::is_regular_file(build.python)) {
      throw UsageError("a Python backend needs an interpreter, and there is no " + build.python);
    }
  } else if (is_folder) {
    build.folder = fs::canonical(path);
    build.worker.clear();
  } else if (runtime == Runtime::kNative) {
    build.worker = fs::absolute(path);
  } else {
    throw UsageError("a backend of the config keeps its command; name the folder to start it in");
  }
}

std::optional<BuildSpec> ParseBuildArgument(const std::string& text, Runtime runtime,
                                            BuildSpec current) {
  std::error_code not_a_path;
  if (text == "current") return current;
  if (constexpr std::string_view kGit = "git:"; text.starts_with(kGit)) {
    if (!current.git) throw UsageError(text + " needs a --config whose build has a 'git' key");
    current.revision = text.substr(kGit.size());
    return current;
  }
  if (Trim(text).starts_with('{')) return ParseBuild(text, fs::current_path());
  if (Lowercase(text).ends_with(".json") && fs::is_regular_file(text, not_a_path)) {
    return ParseBuild(ReadFile(text, kMaxConfigBytes), fs::canonical(text).parent_path());
  }
  if (fs::exists(text, not_a_path)) {
    SetPath(text, runtime, current);
  } else if (constexpr std::string_view kPython = "NIGHTBENCH_PYTHON="; text.starts_with(kPython)) {
    current.python =
        ParseBuild(Dump({{"python", text.substr(kPython.size())}}), fs::current_path()).python;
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
  const History history = HistoryIn(results);
  const auto night = history.FindNight(id);
  if (!night) {
    throw UsageError(fmt::format("'{}' is no file, folder or NAME=VALUE, nor a night in {}", id,
                                 results.string()));
  }
  std::string build;
  for (const Row& row : history.Rows(*night)) {
    const Case& ran = row.task.subject;
    if (row.status != Status::kPass ||
        (!build.empty() && NameOf(ran) != NameOf(subject) && ran.model != subject.model))
      continue;
    if (row.task.baseline == subject.backend) build = row.baseline_build;
    if (ran.backend == subject.backend) build = row.build;
  }
  if (build.empty()) throw UsageError(fmt::format("night {} did not run {}", id, subject.backend));
  if (auto found = history.FindBuild(build)) return *std::move(found);
  throw UsageError(
      fmt::format("the history no longer says how to start the build of night {}", id));
}

}  // namespace

std::optional<BuildSpec> SpecFromArgument(const std::string& option, const std::string& text,
                                          const Config& config, const std::string& backend) {
  try {
    // An unknown backend is the planner's to report.
    const Runtime runtime =
        config.backends.contains(backend) ? config.backends.at(backend).runtime : Runtime::kNative;
    const std::optional<BuildSpec> spec = ParseBuildArgument(text, runtime, config.build);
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
  if (const auto spec = SpecFromArgument(option, text, config, subject.backend))
    return planner.BuildOf(subject.backend, *spec);
  Build stored = BuildOfNight(config.results, text, subject);
  stored.program.secrets = planner.BuildOf(subject.backend, config.build).program.secrets;
  return stored;
}

}  // namespace nightbench
