#include "harness/config/config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <functional>
#include <nlohmann/json.hpp>

#include "harness/base/error.h"
#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/config/setting.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

// Keys that a case may give, or the top of the file for every case.
const std::vector<std::string> kSharedKeys = {"cpus",   "node",      "smt",      "cores",
                                              "strict", "timeout_s", "budget_s", "pair_s"};

std::vector<std::string> WithSharedKeys(std::vector<std::string> keys) {
  keys.insert(keys.end(), kSharedKeys.begin(), kSharedKeys.end());
  return keys;
}

std::string IndexList(const Setting& setting) {
  std::vector<std::string> parts;
  for (const Setting& part : setting.Each()) parts.push_back(part.Label());
  return fmt::to_string(fmt::join(parts, ","));
}

void ReadSharedKeys(const Setting& from, Task& task) {
  if (auto value = from.Find("cpus")) task.placement.cpus = IndexList(*value);
  if (auto value = from.Find("node")) task.placement.nodes = IndexList(*value);
  if (auto value = from.Find("smt")) task.placement.smt = Lowercase(value->Label());
  if (auto value = from.Find("cores")) task.placement.cores = Lowercase(value->Label());
  if (auto value = from.Find("strict")) task.placement.strict = value->Flag();
  if (auto value = from.Find("timeout_s")) task.timeout_s = value->Seconds();
  if (auto value = from.Find("budget_s")) task.budget_s = value->Seconds();
  if (auto value = from.Find("pair_s")) task.pair_s = value->Seconds();
}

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
  from.AllowKeys({"revision", "folder", "worker", "python", "env", "git"});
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
  from.AllowKeys({"worker", "command", "baseline", "env", "files", "archive", "compile_cache"});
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
    program.folder = from.folder();
  }
  Backend& backend = config.backends[name];
  if (auto value = from.Find("baseline")) {
    backend.baseline = value->IsWord("none") ? "" : value->Label();
  }
  if (auto value = from.Find("env")) backend.program.environment = ReadEnvironment(*value);
  if (auto value = from.Find("archive")) backend.program.archivable = value->Flag();
  if (auto value = from.Find("compile_cache")) backend.program.caches_compile = value->Flag();
  if (auto value = from.Find("files")) {
    for (const Setting& file : value->Each())
      backend.program.watched.push_back(file.ExistingPath());
  }
}

std::string Precision(const Setting& value) { return value.Choice(kPrecisions); }
std::string Shape(const Setting& value) { return value.Choice(kShapes); }

std::string Model(const Setting& value) {
  return IsOnnxFile(value.Label()) ? value.Path() : value.Label();
}

IntegerRange Range(const Setting& from) {
  const std::vector<Setting> ends = from.Each();
  const auto least = ends.size() == 2 ? ParseNumber<int>(ends[0].Text()) : std::nullopt;
  const auto most = ends.size() == 2 ? ParseNumber<int>(ends[1].Text()) : std::nullopt;
  if (!least || !most) from.Fail("expected the least and the most, such as [0, 999]");
  return {*least, *most};
}

void ReadCases(const Setting& from, const Task& defaults, std::vector<Request>& cases) {
  from.AllowKeys(
      WithSharedKeys({"models", "except", "backend", "baseline", "precision", "shape", "threads",
                      "batch", "seq", "weights", "inputs", "dims", "ranges"}));
  from.Require("models");
  Request first{defaults, std::nullopt, /*from_config=*/true};
  ReadSharedKeys(from, first.task);
  if (auto value = from.Find("except")) {
    for (const Setting& selector : value->Each()) first.except.push_back(Model(selector));
  }
  if (auto value = from.Find("baseline")) first.against = value->Label();
  if (auto value = from.Find("weights")) first.task.subject.weights = value->ExistingPath();
  if (auto value = from.Find("inputs")) first.task.subject.inputs = value->ExistingPath();
  if (auto value = from.Find("dims")) {
    for (const auto& [name, size] : value->Entries())
      first.task.subject.dims[name] = size.Count(kMaxSize);
  }
  if (auto value = from.Find("ranges")) {
    for (const auto& [name, range] : value->Entries())
      first.task.subject.ranges[name] = Range(range);
  }

  std::vector<Request> product = {first};
  const auto multiply = [&](const char* key,
                            const std::function<void(const Setting&, Task&)>& set) {
    const auto list = from.Find(key);
    if (!list) return;
    const std::vector<Setting> values = list->Each();
    if (values.empty()) list->Fail("an empty list gives no case");
    if (cases.size() + product.size() * values.size() > kMaxCases) {
      list->Fail(fmt::format("the config gives more than {} cases", kMaxCases));
    }
    for (const Request& request : std::exchange(product, {})) {
      for (const Setting& value : values) set(value, product.emplace_back(request).task);
    }
  };
  multiply("models", [](auto& value, Task& task) { task.subject.model = Model(value); });
  multiply("backend", [](auto& value, Task& task) { task.subject.backend = value.Label(); });
  multiply("precision", [](auto& value, Task& task) { task.subject.precision = Precision(value); });
  multiply("shape", [](auto& value, Task& task) { task.subject.shape = Shape(value); });
  multiply("threads", [](auto& value, Task& task) {
    if (!value.IsWord("max")) task.placement.threads = value.Count(kMaxThreads);
  });
  multiply("batch", [](auto& value, Task& task) { task.subject.batch = value.Count(kMaxSize); });
  multiply("seq", [](auto& value, Task& task) { task.subject.seq = value.Count(kMaxSize); });
  cases.insert(cases.end(), product.begin(), product.end());
}

ExpectedFailure ReadExpectedFailure(const Setting& from) {
  from.AllowKeys(
      {"model", "backend", "precision", "shape", "threads", "batch", "seq", "status", "reason"});
  ExpectedFailure failure;
  failure.model = Model(from.Require("model"));
  if (auto value = from.Find("backend")) failure.backend = value->Label();
  if (auto value = from.Find("precision")) failure.precision = Precision(*value);
  if (auto value = from.Find("shape")) failure.shape = Shape(*value);
  if (auto value = from.Find("threads")) failure.threads = value->Count(kMaxThreads);
  if (auto value = from.Find("batch")) failure.batch = value->Count(kMaxSize);
  if (auto value = from.Find("seq")) failure.seq = value->Count(kMaxSize);
  if (auto value = from.Find("status")) {
    failure.status = Named<Status>(value->Choice(Names<Status>()));
  }
  if (auto value = from.Find("reason")) failure.reason = value->Text();
  return failure;
}

}  // namespace

bool ExpectedFailure::Matches(const Row& row) const {
  const auto agrees = [](const auto& wanted, const auto& found) {
    return !wanted || wanted == found;
  };
  const Case& of = row.task.subject;
  return Failed(row) && model == of.model && agrees(backend, of.backend) &&
         agrees(precision, of.precision) && agrees(shape, of.shape) &&
         agrees(threads, of.threads) && agrees(batch, of.batch) && agrees(seq, of.seq) &&
         agrees(status, row.status);
}

Config ParseConfig(std::string_view text, const fs::path& folder) {
  constexpr int kMaxNights = 1'000'000;
  const nlohmann::json document = ParseSettings(text);
  const Setting top(document, "", folder);
  top.AllowKeys(WithSharedKeys({"suite", "results", "deadline_s", "keep_builds", "keep_samples",
                                "build", "backends", "cases", "expected_failures", "schedule",
                                "overdue_after_s", "on_finish", "slurm", "bisect_s"}));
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
  Task defaults;
  ReadSharedKeys(top, defaults);
  if (auto value = top.Find("cases")) {
    for (const Setting& group : value->Each()) ReadCases(group, defaults, config.cases);
  }
  return config;
}

Config ReadConfig(const fs::path& path) {
  const std::string text = ReadFile(path == "-" ? "/dev/stdin" : path, kMaxConfigBytes);
  try {
    return ParseConfig(text, fs::weakly_canonical(fs::absolute(path).parent_path()));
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
