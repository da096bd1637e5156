#include "harness/config/config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "harness/base/error.h"
#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/config/cases.h"
#include "harness/config/setting.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

// The loader would look for a relative library from wherever nightbench happened to start.
std::string AbsoluteLibraries(const Setting& list, bool of_folders) {
  std::vector<std::string> entries;
  const std::string text = list.Text();
  for (std::string_view entry : Split(text, ':')) {
    const bool as_written = entry.starts_with('$') || entry.starts_with(kTreeMark) ||
                            (!of_folders && entry.find('/') == std::string_view::npos);
    entries.push_back(as_written ? std::string(entry)
                                 : (list.folder() / entry).lexically_normal().string());
    // It would be passed over in silence, in favour of the system's copy.
    if (of_folders && !as_written && !fs::exists(entries.back())) {
      list.Fail("there is no folder " + entries.back());
    }
  }
  return fmt::to_string(fmt::join(entries, ":"));
}

Environment ReadEnvironment(const Setting& from) {
  Environment environment;
  for (const auto& [name, value] : from.Entries()) {
    if (name.empty() || name.find_first_of(std::string_view("=\0", 2)) != std::string::npos) {
      from.Fail("a variable's name cannot be empty or hold '='");
    }
    environment[name] =
        IsSearchPath(name) ? AbsoluteLibraries(value, name != "LD_PRELOAD") : value.Text();
  }
  return environment;
}

GitSource ReadGitSource(const Setting& from) {
  from.AllowKeys({"repository", "branch", "command", "timeout_s"});
  GitSource git;
  // As for git, a colon before any slash makes an address.
  const Setting repository = from.Require("repository");
  const std::string text = repository.Label();
  git.repository = text.find(':') < text.find('/') ? text : repository.ExistingPath();
  if (auto value = from.Find("branch")) git.branch = value->Label();
  if (auto value = from.Find("timeout_s")) git.timeout_s = value->Seconds();
  const Setting command = from.Require("command");
  if (!command.IsList()) git.command = {"/bin/sh", "-ec"};
  for (const Setting& word : command.Each()) git.command.push_back(word.Text());
  if (git.command.empty()) command.Fail("expected a command");
  return git;
}

BuildSpec ReadBuild(const Setting& from) {
  from.AllowKeys({"revision", "folder", "worker", "python", "env", "public_env", "git"});
  BuildSpec build;
  if (auto value = from.Find("git")) build.git = ReadGitSource(*value);
  const auto path = [&](const Setting& value) {
    return build.git && value.Label().starts_with(kTreeMark) ? value.Label() : value.ExistingPath();
  };
  if (auto value = from.Find("revision")) build.revision = value->Label();
  if (auto value = from.Find("folder")) build.folder = path(*value);
  if (auto value = from.Find("worker")) build.worker = path(*value);
  if (auto value = from.Find("python")) {
    build.python = fs::path(value->Label()).has_parent_path() ? path(*value) : value->Label();
  }
  if (auto value = from.Find("env")) build.environment = ReadEnvironment(*value);
  if (auto value = from.Find("public_env")) {
    for (const Setting& name : value->Each()) build.public_names.push_back(name.Label());
  }
  for (const auto& [name, value] : build.environment) {
    if (!build.git && value.find(kTreeMark) != std::string::npos) {
      from.Fail(
          fmt::format("{} names {}, which only a build with a 'git' key has", name, kTreeMark));
    }
  }
  return build;
}

// An entry with a worker or a command defines a backend; any other adjusts a built-in one.
void ReadBackend(const std::string& name, const Setting& from, Config& config) {
  from.AllowKeys(
      {"worker", "command", "baseline", "env", "files", "archive", "snapshot", "compile_cache"});
  if (name == "none") from.Fail("'none' means no backend, so it cannot name one");
  const auto command = from.Find("command");
  if (command && (from.Find("worker") || from.Find("archive"))) {
    from.Fail("a 'command' is neither a 'worker' nor fit to 'archive'");
  }
  if (command || from.Find("worker") || !config.backends.contains(name)) {
    Program& program = (config.backends[name] = {}).program;
    program.one_shot = command.has_value();
    const Setting worker = command ? *command : from.Require("worker");
    if (!worker.IsList() || worker.Each().empty()) {
      worker.Fail(R"(expected a command as a list of words, such as ["python3", "worker.py"])");
    }
    for (const Setting& word : worker.Each()) program.command.push_back(word.Text());
    worker.RequireNoSecret();
    program.folder = from.folder();
  }
  Backend& backend = config.backends[name];
  if (auto value = from.Find("baseline")) {
    backend.baseline = value->IsWord("none") ? "" : value->Label();
  }
  if (auto value = from.Find("env")) backend.program.environment = ReadEnvironment(*value);
  if (auto value = from.Find("archive")) backend.program.archivable = value->Flag();
  if (auto value = from.Find("snapshot")) backend.program.snapshot = value->Flag();
  if (auto value = from.Find("compile_cache")) backend.program.caches_compile = value->Flag();
  if (auto value = from.Find("files")) {
    for (const Setting& file : value->Each())
      backend.program.watched.push_back(file.ExistingPath());
  }
}

}  // namespace

Config ParseConfig(std::string_view text, const fs::path& folder) {
  constexpr int kMaxNights = 1'000'000;
  const nlohmann::json document = ParseSettings(text);
  const Setting top(document, "", folder);
  top.AllowKeys(
      WithSharedKeys({"suite", "results", "deadline_s", "keep_builds", "keep_samples", "build",
                      "backends", "cases", "expected_failures", "schedule", "overdue_after_s",
                      "on_finish", "slurm", "bisect_s", "snapshot_folder", "snapshot_gb"}));
  Config config;
  config.source = Dump(document);
  config.folder = folder;
  config.unattended = ReadUnattendedSettings(top);
  config.results = folder / "results";
  if (auto value = top.Find("suite")) config.suite = value->Label();
  if (auto value = top.Find("results")) config.results = value->Path();
  if (auto value = top.Find("deadline_s")) config.deadline_s = value->Seconds();
  if (auto value = top.Find("keep_builds")) config.keep.builds = value->Count(kMaxNights);
  if (auto value = top.Find("keep_samples")) config.keep.samples = value->Count(kMaxNights);
  if (auto value = top.Find("snapshot_folder")) config.keep.snapshots.folder = value->Path();
  if (auto value = top.Find("snapshot_gb")) config.keep.snapshots.budget_gb = value->Positive();
  if (auto value = top.Find("build")) config.build = ReadBuild(*value);
  if (auto value = top.Find("bisect_s")) {
    config.bisect_s = value->Seconds();
    if (!config.build.git) value->Fail("bisecting needs a build with a 'git' key");
    if (config.unattended.slurm) value->Fail("it would measure on the host that submits to Slurm");
  }
  if (auto value = top.Find("backends")) {
    for (const auto& [name, backend] : value->Entries()) ReadBackend(name, backend, config);
  }
  if (auto value = top.Find("expected_failures")) {
    for (const Setting& failure : value->Each()) {
      config.expected_failures.push_back(ReadExpectedFailure(failure));
    }
  }
  config.cases = ReadCases(top);
  return config;
}

Config ReadConfig(const fs::path& path) {
  const std::string text = ReadFile(path == "-" ? "/dev/stdin" : path, kMaxConfigBytes);
  try {
    Config config = ParseConfig(text, fs::weakly_canonical(fs::absolute(path).parent_path()));
    if (path != "-" && fs::is_regular_file(path)) config.file = config.folder / path.filename();
    return config;
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

BuildSpec ParseBuild(std::string_view text, const fs::path& folder) {
  const nlohmann::json document = ParseSettings(text);
  if (document.contains("cases") || document.contains("build")) {
    return ParseConfig(text, folder).build;
  }
  return ReadBuild({document, "", folder});
}

}  // namespace nightbench
