#include "harness/measure/command_runner.h"

#include <fmt/format.h>

#include "harness/measure/command_output.h"
#include "harness/measure/launch_files.h"
#include "harness/measure/workload.h"
#include "harness/process/command.h"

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

class CommandRunner : public Runner {
 public:
  CommandRunner(Machine& machine, const Snapshots& snapshots, Launch launch)
      : launch_(std::move(launch)), files_(launch_, snapshots) {
    if (launch_.placement.strict) throw Failure("a command's binding cannot be proven strict");
    const WorkerSpec spec = files_.Spec();
    const Seconds timeout(std::clamp(launch_.deadline - machine.Now(), 0.0, launch_.timeout_s));
    Read(machine, RunCommand({.arguments = CommandFor(launch_),
                              .environment = WorkerEnvironment(spec),
                              .folder = spec.folder,
                              .timeout = timeout,
                              .cpus = spec.placement.cpus,
                              .nodes = spec.placement.nodes,
                              .view = spec.view,
                              .watch = spec.watch,
                              .secrets = SecretsToMask(spec)}));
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
  WorkerUsage ReadUsage() override { return {}; }
  double ReadPeakMemoryMb() override { return printed_.peak_rss_mb.value_or(0); }
  FileHashes Libraries() override { return {}; }
  Footprint Files() override { return files_.Read({}, {}); }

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
    loaded_.workload =
        printed_.workload.empty() ? WorkloadOf(launch_) : MaskedFor(launch_, printed_.workload);
  }

  CaseFailure Failure(const std::string& reason, Status status = Status::kFailToRun) const {
    return {status, files_.Masked(reason), launch_.role};
  }

  Launch launch_;
  LaunchFiles files_;
  Printed printed_;
  Loaded loaded_;
};

}  // namespace

std::unique_ptr<Runner> RunBenchmarkCommand(Machine& machine, const Snapshots& snapshots,
                                            const Launch& launch) {
  return std::make_unique<CommandRunner>(machine, snapshots, launch);
}

}  // namespace nightbench
