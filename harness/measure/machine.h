#pragma once

#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/builds/footprint.h"
#include "harness/host/interference.h"
#include "harness/process/secrets.h"
#include "harness/process/worker.h"
#include "harness/records/build.h"
#include "harness/records/night.h"

namespace nightbench {

inline constexpr double kNever = std::numeric_limits<double>::infinity();

struct Launch {
  Program program;
  Case subject;
  Placement placement;
  std::string role;  // Empty for the build under test; else "baseline eager", for one.
  double timeout_s = 0;
  double deadline = kNever;     // By the machine's clock.
  std::filesystem::path cache;  // For a program that caches its compiles.
  bool watch = false;           // Finds its files. That slows it, so it is not for a timed worker.
  bool will_check = false;      // A check takes more memory than a run.
  double pair_s = 1;
  std::shared_ptr<const Build> restore = {};  // It runs on the files of this build's night.
  Environment inherited = {};                 // In place of our own PATH and locale.
  // The variables and short files for which an old build gets tonight's, by name or path.
  std::set<std::string> borrowed = {};
  Environment tonights_secrets = {};  // An old build does not get these, and must not print them.
  Environment tokens_in_files = {};   // As the build's watched worker found them.
};

inline WorkerSpec SpecOf(const Launch& launch) {
  const Program& program = launch.program;
  WorkerSpec spec = {program.command, program.environment, program.folder, launch.placement, {}};
  spec.secrets = program.secrets;
  spec.unseen_secrets = launch.tonights_secrets;
  spec.environment.insert(launch.inherited.begin(), launch.inherited.end());
  return spec;
}

inline std::string MaskedFor(const Launch& launch, std::string_view text) {
  return Secrets(SecretsToMask(SpecOf(launch)), launch.program.folder).Masked(text);
}

// Ends one row, not the command.
class CaseFailure : public std::runtime_error {
 public:
  CaseFailure(Status status, const std::string& reason, std::string role = "")
      : std::runtime_error(reason), status(status), role(std::move(role)) {}

  Status status;
  std::string role;  // Of the launch that failed.
  bool unknown_model = false;
};

inline CaseFailure DeadlinePassed() {
  return {Status::kSkipped, "the night's deadline came before this case was finished"};
}

// A worker's answer to `load`.
struct Loaded {
  Case executed;
  std::optional<double> compile_s;
  std::optional<double> load_s;  // From opening the model to ready to run.
  std::map<std::string, double> compile_phases;
  std::optional<long> parameters;
  std::optional<double> gflop;
  std::optional<std::string> bf16;
  std::string workload;
  std::map<std::string, std::string> versions;
};

// A worker with its case loaded. It cannot run between calls. Every call may throw CaseFailure.
class Runner {
 public:
  virtual ~Runner() = default;

  virtual const Loaded& loaded() const = 0;
  virtual std::vector<double> Run(int calls) = 0;  // The seconds of each, all above 0.
  // From opening the model to the end of the first call, once that has run.
  virtual std::optional<double> FirstResultSeconds() const { return std::nullopt; }
  virtual std::optional<Accuracy> Check() = 0;           // Nothing if the worker cannot.
  virtual std::vector<Operator> Profile(int calls) = 0;  // Likewise.
  virtual void SaveOutputs(const std::filesystem::path& path) = 0;

  virtual Binding ReadBinding() = 0;
  virtual WorkerUsage ReadUsage() = 0;
  virtual double ReadPeakMemoryMb() = 0;
  virtual FileHashes Libraries() = 0;  // What it has mapped, its executable included.
  virtual Footprint Files() = 0;       // Those and, if it is watched, all else that it has read.
};

// All that measuring needs from the world, so that tests can simulate workers and time.
class Machine {
 public:
  virtual ~Machine() = default;

  virtual std::unique_ptr<Runner> Load(const Launch& launch) = 0;  // Throws CaseFailure.

  virtual bool Intact(const FileHashes& files) = 0;  // They are still where and as they were.
  // From a build's whole record to the one that may be published, and back.
  virtual Build Conceal(Build whole) = 0;
  virtual Build Recall(const Build& published) = 0;
  // These take a whole record. This sees to it that the build can run on later nights. Returns why
  // it may not, or nothing.
  virtual std::string Keep(const Build& build) = 0;
  // The launches that may start a recorded build again, the best first. `launch` has its case, and
  // tonight's secrets.
  virtual std::vector<Launch> WaysToRun(const Build& build, const Launch& launch) = 0;

  virtual double Now() = 0;  // Seconds, from any origin.
  virtual HostRecord DescribeHost() = 0;
  virtual std::map<std::string, double> Probe(const Placement& placement) = 0;
  virtual Interference ReadSignals(const Placement& placement) = 0;
  virtual double FreeMemoryMb(const Placement& placement) = 0;
};

}  // namespace nightbench
