#include "harness/measure/local_machine.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/base/hash.h"
#include "harness/builds/fingerprint.h"
#include "harness/builds/substitutes.h"
#include "harness/host/host.h"
#include "harness/host/memory.h"
#include "harness/host/probes.h"
#include "harness/measure/command_runner.h"
#include "harness/measure/replies.h"
#include "harness/measure/workload.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr int kProtocol = 1;

std::string LogName(const Launch& launch) {
  const std::string name = Key(launch.subject) + (launch.role.empty() ? "" : " " + launch.role);
  std::string plain = name.substr(0, 120);
  std::ranges::replace_if(plain, [](unsigned char c) { return !std::isalnum(c) && c != '_'; }, '-');
  return fmt::format("{}-{:.6}.log", plain, HashText(name));
}

// Speaks docs/protocol.md, and turns whatever goes wrong into a CaseFailure.
class ProcessRunner : public Runner {
 public:
  ProcessRunner(Machine& machine, Launch launch, fs::path log)
      : machine_(machine), launch_(std::move(launch)), log_(std::move(log)) {
    Guarded([&] {
      Start();
      Load();
    });
  }

  const Loaded& loaded() const override { return loaded_; }

  std::vector<double> Run(int calls) override {
    std::vector<double> seconds;
    Guarded([&] { seconds = ReadRunReply(Require({{"op", "run"}, {"calls", calls}}), calls); });
    return seconds;
  }

  std::optional<Accuracy> Check() override {
    std::optional<Accuracy> accuracy;
    Guarded([&] {
      if (const auto reply = Ask({{"op", "check"}})) accuracy = ReadCheckReply(*reply);
    });
    return accuracy;
  }

  std::vector<Operator> Profile(int calls) override {
    std::vector<Operator> operators;
    Guarded([&] {
      const auto reply = Ask({{"op", "profile"}, {"calls", calls}});
      if (reply) operators = ReadProfileReply(*reply);
    });
    return operators;
  }

  void SaveOutputs(const fs::path& path) override {
    Guarded([&] { Require({{"op", "save_outputs"}, {"path", path.string()}}); });
  }

  Binding ReadBinding() override {
    Binding binding;
    Guarded([&] { binding = worker_->ReadBinding(); });
    return binding;
  }

  WorkerUsage ReadUsage() override {
    WorkerUsage usage;
    Guarded([&] { usage = worker_->ReadUsage(); });
    return usage;
  }

  FileHashes Libraries() override {
    std::vector<fs::path> mapped;
    Guarded([&] { mapped = worker_->MappedFiles(); });
    return HashOutside(launch_.cache, mapped);
  }

  FileHashes Files() override {
    FileHashes files = Libraries();
    if (const auto problem = FindSubstitute(launch_.program, files)) throw Failure(*problem);
    files.merge(HashFiles(NamedFiles(launch_.program)));
    files.merge(HashOutside(launch_.cache, {modules_.begin(), modules_.end()}));
    if (imports_) files.merge(HashOutside(launch_.cache, CompiledModules(imports_->path())));
    return files;
  }

 private:
  void Start() {
    WorkerSpec spec = SpecOf(launch_);
    spec.log = log_;
    if (launch_.trace_imports) spec.environment["PYTHONPYCACHEPREFIX"] = imports_.emplace().path();
    worker_.emplace(spec);
  }

  void Load() {
    const json request = {{"op", "load"},
                          {"protocol", kProtocol},
                          {"case", WireCase(launch_.subject)},
                          {"memory_mb", machine_.FreeMemoryMb(launch_.placement)},
                          {"will_check", launch_.will_check}};
    LoadReply reply = ReadLoadReply(Require(request), launch_.subject);
    loaded_ = std::move(reply.loaded);
    modules_ = std::move(reply.modules);
    if (loaded_.workload.empty()) loaded_.workload = WorkloadOf(launch_.subject);
  }

  // Nothing if the worker does not support the request.
  std::optional<json> Ask(const json& request) {
    const double timeout = std::min(launch_.timeout_s, launch_.deadline - machine_.Now());
    json reply = worker_->Request(request, Seconds(std::max(timeout, 0.0)));
    worker_->Pause();
    const Status refused = request["op"] == "load" ? Status::kModelFailToLoad : Status::kFailToRun;
    if (!ReadConsent(reply, refused)) return std::nullopt;
    return reply;
  }

  json Require(const json& request) {
    if (auto reply = Ask(request)) return *std::move(reply);
    throw CaseFailure(Status::kFailToRun, fmt::format("the worker does not support this {} request",
                                                      Dump(request["op"])));
  }

  void Guarded(const std::function<void()>& action) {
    try {
      action();
    } catch (const WorkerFailure& failure) {
      // A service manager signals the workers along with us; that is no fault of theirs.
      ThrowIfInterrupted();
      if (machine_.Now() >= launch_.deadline) throw DeadlinePassed();
      throw Failure(failure.what(), Named<Status>(failure.status()).value());
    } catch (const CaseFailure& bare) {
      CaseFailure failure = Failure(bare.what(), bare.status);
      failure.unknown_model = bare.unknown_model;
      throw failure;  // NOLINT(misc-throw-by-value-catch-by-reference)
    }
  }

  CaseFailure Failure(std::string reason, Status status = Status::kFailToRun) const {
    std::error_code no_log;
    if (fs::exists(log_, no_log)) reason += "\nlog: " + log_.string();
    return {status, reason, launch_.role};
  }

  Machine& machine_;
  Launch launch_;
  fs::path log_;
  std::optional<TemporaryFolder> imports_;
  std::optional<Worker> worker_;
  Loaded loaded_;
  std::vector<std::string> modules_;
};

}  // namespace

void LocalMachine::LogTo(const fs::path& folder) {
  fs::create_directories(folder);
  logs_ = fs::absolute(folder);
}

std::unique_ptr<Runner> LocalMachine::Load(const Launch& launch) {
  if (launch.program.one_shot) return RunBenchmarkCommand(*this, launch);
  return std::make_unique<ProcessRunner>(*this, launch,
                                         logs_.empty() ? "" : logs_ / LogName(launch));
}

bool LocalMachine::Intact(const Build& build) { return FilesIntact(build); }

double LocalMachine::Now() {
  return Seconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

HostRecord LocalMachine::DescribeHost() {
  const Host host = ReadHost();
  return {HostFingerprint(host), AsTexts(host)};
}

std::map<std::string, double> LocalMachine::Probe(const Placement& placement) {
  return RunProbes(placement);
}

Interference LocalMachine::ReadSignals(const Placement& placement) {
  return ReadInterference(placement.cpus);
}

double LocalMachine::FreeMemoryMb(const Placement& placement) {
  return AvailableMemoryMb(placement);
}

}  // namespace nightbench
