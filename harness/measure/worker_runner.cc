#include "harness/measure/worker_runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/measure/launch_files.h"
#include "harness/measure/replies.h"
#include "harness/measure/workload.h"
#include "harness/process/native.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr int kProtocol = 1;

// Speaks docs/protocol.md, and turns whatever goes wrong into a CaseFailure.
class WorkerRunner : public Runner {
 public:
  WorkerRunner(Machine& machine, const Snapshots& snapshots, Launch launch, fs::path log)
      : machine_(machine),
        launch_(std::move(launch)),
        log_(std::move(log)),
        files_(launch_, snapshots) {
    Guarded([&] {
      Start();
      Load();
    });
  }

  const Loaded& loaded() const override { return loaded_; }

  std::vector<double> Run(int calls) override {
    std::vector<double> seconds;
    Guarded([&] { seconds = ReadRunReply(Require({{"op", "run"}, {"calls", calls}}), calls); });
    if (!first_call_s_ && !seconds.empty()) first_call_s_ = seconds.front();
    return seconds;
  }

  std::optional<double> FirstResultSeconds() const override {
    return loaded_.load_s && first_call_s_ ? std::optional(*loaded_.load_s + *first_call_s_)
                                           : std::nullopt;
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

  double ReadPeakMemoryMb() override {
    double megabytes = 0;
    Guarded([&] { megabytes = worker_->ReadPeakMemoryMb(); });
    return megabytes;
  }

  FileHashes Libraries() override {
    std::vector<fs::path> mapped;
    Guarded([&] { mapped = worker_->MappedFiles(); });
    return files_.Hash(mapped);
  }

  Footprint Files() override { return files_.Read(Libraries(), modules_); }

 private:
  void Start() {
    WorkerSpec spec = files_.Spec();
    spec.log = log_;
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
    // PyTorch and OpenVINO multiply with oneDNN, but do not say how.
    if (launch_.program.lists_modules && launch_.subject.precision == "amp" && !loaded_.bf16)
      loaded_.bf16 = Bf16OfOneDnn(launch_.program.environment);
    if (loaded_.workload.empty()) loaded_.workload = WorkloadOf(launch_);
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
      throw Failure(files_.Masked(failure.what()), Named<Status>(failure.status()).value());
    } catch (const CaseFailure& bare) {
      CaseFailure failure = Failure(files_.Masked(bare.what()), bare.status);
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
  LaunchFiles files_;
  std::optional<Worker> worker_;
  Loaded loaded_;
  std::optional<double> first_call_s_;
  std::vector<std::string> modules_;
};

}  // namespace

std::unique_ptr<Runner> StartWorker(Machine& machine, const Snapshots& snapshots,
                                    const Launch& launch, const fs::path& log) {
  return std::make_unique<WorkerRunner>(machine, snapshots, launch, log);
}

}  // namespace nightbench
