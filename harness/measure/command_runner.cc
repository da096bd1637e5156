#include "harness/measure/command_runner.h"

#include <fmt/format.h>

#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/builds/fingerprint.h"
#include "harness/builds/substitutes.h"
#include "harness/measure/command_output.h"
#include "harness/measure/workload.h"
#include "harness/process/command.h"
#include "harness/process/secrets.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> CommandFor(const Launch& launch) {
  const Case& of = launch.subject;
  const std::map<std::string, std::string> values = {
      {"{model}", of.model},
      {"{precision}", of.precision},
      {"{shape}", of.shape},
      {"{threads}", std::to_string(of.threads)},
      {"{batch}", std::to_string(of.batch.value_or(0))},
      {"{seq}", std::to_string(of.seq.value_or(0))}};
  std::vector<std::string> words = launch.program.command;
  // Only whole words and the values of options, so that no name can become part of a script.
  for (std::string& word : words) {
    const size_t start = word.starts_with('-') ? word.find('=') + 1 : 0;
    if (const auto found = values.find(word.substr(start)); found != values.end()) {
      word = word.substr(0, start) + found->second;
    }
  }
  return words;
}

// The command is gone before its maps can be read, so its loader is asked to list what it starts.
std::vector<fs::path> StartedFiles(const fs::path& traces, const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& trace : fs::directory_iterator(traces)) {
    const std::string text = ReadFile(trace);
    for (const std::string_view line : Split(text, '\n')) {
      for (const std::string_view sign : {"calling init: ", "initialize program: "}) {
        const size_t at = line.find(sign);
        if (at != line.npos) files.push_back(folder / line.substr(at + sign.size()));
      }
    }
  }
  return files;
}

class CommandRunner : public Runner {
 public:
  CommandRunner(Machine& machine, Launch launch) : launch_(std::move(launch)) {
    const Program& program = launch_.program;
    if (launch_.placement.strict) throw Failure("a command's binding cannot be proven strict");
    WorkerSpec spec = SpecOf(launch_);
    std::optional<TemporaryFolder> traces, imports;
    if (launch_.trace_imports) {
      spec.environment["LD_DEBUG"] = "libs";
      spec.environment["LD_DEBUG_OUTPUT"] = traces.emplace().path() / "trace";
      spec.environment["PYTHONPYCACHEPREFIX"] = imports.emplace().path();
    }
    Read(machine, RunCommand({.arguments = CommandFor(launch_),
                              .environment = WorkerEnvironment(spec),
                              .folder = program.folder,
                              .timeout = Seconds(std::clamp(launch_.deadline - machine.Now(), 0.0,
                                                            launch_.timeout_s)),
                              .cpus = launch_.placement.cpus,
                              .nodes = launch_.placement.nodes}));
    if (!traces) return;
    libraries_ = HashOutside(launch_.cache, StartedFiles(traces->path(), program.folder));
    modules_ = HashOutside(launch_.cache, CompiledModules(imports->path()));
  }

  const Loaded& loaded() const override { return loaded_; }
  std::vector<double> Run(int calls) override {
    return std::vector(calls, printed_.latency_ms / 1e3);
  }
  std::optional<Accuracy> Check() override {
    if (!printed_.passed) return std::nullopt;
    return Accuracy{*printed_.passed, std::nullopt, {}, {}};
  }
  std::vector<Operator> Profile(int /*calls*/) override { return {}; }
  void SaveOutputs(const fs::path& /*path*/) override {
    throw Failure("a command cannot save its outputs");
  }
  Binding ReadBinding() override {
    return {launch_.placement.cpus, false, {"a command is started bound, but not read back"}};
  }
  WorkerUsage ReadUsage() override { return {.peak_rss_mb = printed_.peak_rss_mb.value_or(0)}; }
  FileHashes Libraries() override { return libraries_; }

  FileHashes Files() override {
    if (const auto problem = FindSubstitute(launch_.program, libraries_)) throw Failure(*problem);
    FileHashes files = HashFiles(NamedFiles(launch_.program));
    files.insert(libraries_.begin(), libraries_.end());
    files.insert(modules_.begin(), modules_.end());
    return files;
  }

 private:
  void Read(Machine& machine, const CommandResult& result) {
    const std::string ending = result.errors.empty() ? "" : "; its log ends: " + result.errors;
    if (!result.ok) {
      ThrowIfInterrupted();
      if (machine.Now() >= launch_.deadline) throw DeadlinePassed();
      throw Failure(
          fmt::format("the command {}{}", result.outcome, ending),
          result.outcome.starts_with("timed out") ? Status::kTimeout : Status::kFailToRun);
    }
    try {
      printed_ = ReadBenchmarkOutput(result.output);
    } catch (const std::invalid_argument& error) {
      throw Failure(fmt::format("the command ran, but {}{}", error.what(), ending));
    }
    const std::optional<int> asked = launch_.subject.batch;
    if (asked && printed_.batch && asked != printed_.batch) {
      throw Failure(
          fmt::format("asked for batch {}, but the command ran {}", *asked, *printed_.batch));
    }
    loaded_.executed = launch_.subject;
    if (printed_.batch) loaded_.executed.batch = printed_.batch;
    loaded_.compile_s = printed_.compile_s;
    loaded_.workload = printed_.workload.empty()
                           ? WorkloadOf(launch_.subject)
                           : Secrets(launch_.program.secrets).Masked(printed_.workload);
  }

  CaseFailure Failure(const std::string& reason, Status status = Status::kFailToRun) const {
    return {status, reason, launch_.role};
  }

  Launch launch_;
  Printed printed_;
  Loaded loaded_;
  FileHashes libraries_;
  FileHashes modules_;
};

}  // namespace

std::unique_ptr<Runner> RunBenchmarkCommand(Machine& machine, const Launch& launch) {
  return std::make_unique<CommandRunner>(machine, launch);
}

}  // namespace nightbench
