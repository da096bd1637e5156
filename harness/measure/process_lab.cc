#include "harness/measure/process_lab.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/base/hash.h"
#include "harness/builds/fingerprint.h"
#include "harness/host/host.h"
#include "harness/host/probes.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr int kProtocol = 1;

template <typename T>
std::optional<T> Optional(const json& reply, const char* key) {
  const auto found = reply.find(key);
  if (found == reply.end() || found->is_null()) return std::nullopt;
  return found->get<T>();
}

std::map<std::string, std::string> AsTexts(const json& object) {
  std::map<std::string, std::string> texts;
  for (const auto& [key, value] : object.items()) {
    texts[key] = value.is_string() ? value.get<std::string>() : Dump(value);
  }
  return texts;
}

json WireCase(const Case& subject) {
  json wire = subject;
  for (const char* key : {"batch", "seq", "weights", "inputs"}) {
    if (wire[key].is_null() || (wire[key].is_string() && wire[key].get<std::string>().empty()))
      wire.erase(key);
  }
  return wire;
}

std::string LogName(const Launch& launch) {
  const std::string name = Key(launch.subject) + (launch.role.empty() ? "" : " " + launch.role);
  std::string plain = name.substr(0, 120);
  std::ranges::replace_if(plain, [](unsigned char c) { return !std::isalnum(c) && c != '_'; }, '-');
  return fmt::format("{}-{:.6}.log", plain, HashText(name));
}

// Writes each secret's name in place of its value. Returns whether there was any.
bool Mask(const Environment& secrets, std::string& text) {
  constexpr size_t kShortest = 4;  // A shorter value is a switch with an unlucky name.
  bool found = false;
  for (const auto& [name, secret] : secrets) {
    if (secret.size() < kShortest) continue;
    for (size_t at = 0; (at = text.find(secret, at)) != std::string::npos; at += name.size() + 1) {
      text.replace(at, secret.size(), "$" + name);
      found = true;
    }
  }
  return found;
}

// Leaves no empty log behind, and none with a secret that the worker printed.
class WorkerLog {
 public:
  WorkerLog(fs::path path, const Environment& secrets) : path(std::move(path)), secrets_(secrets) {}
  WorkerLog(const WorkerLog&) = delete;
  WorkerLog& operator=(const WorkerLog&) = delete;

  ~WorkerLog() {
    std::error_code no_log;
    try {
      if (fs::is_empty(path, no_log)) {
        fs::remove(path, no_log);
      } else if (!no_log && !secrets_.empty()) {
        if (std::string text = ReadFile(path); Mask(secrets_, text))
          WriteFileAtomically(path, text);
      }
    } catch (const std::exception&) {
      fs::remove(path, no_log);
    }
  }

  const fs::path path;

 private:
  const Environment& secrets_;
};

// Speaks docs/protocol.md, and turns whatever goes wrong into a CaseFailure.
class ProcessRunner : public Runner {
 public:
  ProcessRunner(Lab& lab, Launch launch, fs::path log)
      : lab_(lab), launch_(std::move(launch)), log_(std::move(log), launch_.program.secrets) {
    Guarded([&] {
      Start();
      Load();
    });
  }

  const Loaded& loaded() const override { return loaded_; }

  std::vector<double> Run(int calls) override {
    std::vector<double> seconds;
    Guarded([&] { Require({{"op", "run"}, {"calls", calls}}).at("seconds").get_to(seconds); });
    if (std::ssize(seconds) != calls) {
      throw Failure(fmt::format("the worker gave {} times for {} calls", seconds.size(), calls));
    }
    constexpr double kShortest = 1e-12;
    constexpr double kLongest = 1e6;
    for (double time : seconds) {
      if (time >= kShortest && time <= kLongest) continue;
      throw Failure(fmt::format("the worker says that a call took {} s", time));
    }
    return seconds;
  }

  std::optional<Accuracy> Check() override {
    std::optional<Accuracy> accuracy;
    Guarded([&] {
      if (auto reply = Ask({{"op", "check"}})) {
        accuracy = reply->get<Accuracy>();
        accuracy->passed = reply->at("passed");
      }
    });
    return accuracy;
  }

  std::vector<Operator> Profile(int calls) override {
    std::vector<Operator> operators;
    Guarded([&] {
      const auto reply = Ask({{"op", "profile"}, {"calls", calls}});
      if (reply && reply->contains("operators")) reply->at("operators").get_to(operators);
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
    return HashOutsideCache(mapped);
  }

  FileHashes Files() override {
    FileHashes files = Libraries();
    RequirePreloads(files);
    files.merge(HashFiles(NamedFiles(launch_.program)));
    files.merge(HashOutsideCache({modules_.begin(), modules_.end()}));
    if (imports_) files.merge(HashOutsideCache(CompiledModules(imports_->path())));
    return files;
  }

 private:
  void Start() {
    const Program& program = launch_.program;
    Environment environment = program.environment;
    environment.insert(program.secrets.begin(), program.secrets.end());
    if (!launch_.cache.empty()) environment["NIGHTBENCH_CACHE_DIR"] = launch_.cache;
    if (launch_.trace_imports) environment["PYTHONPYCACHEPREFIX"] = imports_.emplace().path();
    worker_.emplace(
        WorkerSpec{program.command, environment, program.folder, launch_.placement, log_.path});
  }

  void Load() {
    const Case& subject = launch_.subject;
    const json reply =
        Require({{"op", "load"}, {"protocol", kProtocol}, {"case", WireCase(subject)}});
    loaded_.executed = subject;
    if (reply.contains("case")) from_json(reply["case"], loaded_.executed);
    loaded_.compile_s = Optional<double>(reply, "compile_s");
    loaded_.parameters = Optional<long>(reply, "parameters");
    loaded_.gflop = Optional<double>(reply, "gflop");
    loaded_.bf16 = Optional<std::string>(reply, "bf16");
    if (auto phases = Optional<json>(reply, "compile_phases"))
      phases->get_to(loaded_.compile_phases);
    if (auto versions = Optional<json>(reply, "versions")) loaded_.versions = AsTexts(*versions);
    if (auto modules = Optional<json>(reply, "modules")) modules->get_to(modules_);
    loaded_.workload = Optional<std::string>(reply, "workload")
                           .value_or(CurrentHash(subject.weights).value_or("") +
                                     CurrentHash(subject.inputs).value_or(""));
    if (loaded_.compile_s && *loaded_.compile_s < 0) {
      throw Failure("the worker gave a negative compile time");
    }
    const json asked = WireCase(subject);
    const json executed = loaded_.executed;
    for (const auto& [key, value] : asked.items()) {
      if (executed[key] == value) continue;
      throw Failure(fmt::format("asked for {} {}, but the worker would run {}", key, Dump(value),
                                Dump(executed[key])));
    }
  }

  // Nothing if the worker does not support the request.
  std::optional<json> Ask(const json& request) {
    const double timeout = std::min(launch_.timeout_s, launch_.deadline - lab_.Now());
    json reply = worker_->Request(request, Seconds(std::max(timeout, 0.0)));
    worker_->Pause();
    if (reply["ok"] == true) return reply;
    const std::string error = Optional<std::string>(reply, "error").value_or("no reason given");
    if (error == "unsupported") return std::nullopt;

    std::optional<Status> status =
        Named<Status>(Optional<std::string>(reply, "status").value_or(""));
    if (!status || status == Status::kPass || status == Status::kSkipped) {
      status = request["op"] == "load" ? Status::kModelFailToLoad : Status::kFailToRun;
    }
    CaseFailure failure = Failure(error, *status);
    failure.unknown_model = reply["unknown_model"] == true;
    throw failure;  // NOLINT(misc-throw-by-value-catch-by-reference)
  }

  json Require(const json& request) {
    if (auto reply = Ask(request)) return *std::move(reply);
    throw Failure(fmt::format("the worker does not support this {} request", Dump(request["op"])));
  }

  void Guarded(const std::function<void()>& action) {
    try {
      action();
    } catch (const WorkerFailure& failure) {
      // A service manager signals the workers along with us; that is no fault of theirs.
      ThrowIfInterrupted();
      if (lab_.Now() >= launch_.deadline) throw DeadlinePassed();
      throw Failure(failure.what(), Named<Status>(failure.status()).value());
    } catch (const json::exception& error) {
      throw Failure(
          fmt::format("the worker's reply does not follow the protocol: {}", error.what()));
    }
  }

  CaseFailure Failure(std::string reason, Status status = Status::kFailToRun) const {
    Mask(launch_.program.secrets, reason);
    std::error_code no_log;
    if (!fs::is_empty(log_.path, no_log) && !no_log &&
        reason.find(log_.path) == std::string::npos) {
      reason += "\nlog: " + log_.path.string();
    }
    return {status, reason, launch_.role};
  }

  FileHashes HashOutsideCache(const std::vector<fs::path>& paths) const {
    FileHashes files = HashFiles(paths);
    if (launch_.cache.empty()) return files;
    const std::string generated = fs::canonical(launch_.cache) / "";
    std::erase_if(files, [&](const auto& file) { return file.first.starts_with(generated); });
    return files;
  }

  // The loader only warns of a library that it cannot preload, and goes on with the system's.
  void RequirePreloads(const FileHashes& mapped) const {
    for (const fs::path& preload : Preloads(launch_.program)) {
      if (!preload.is_absolute() || mapped.contains(fs::weakly_canonical(preload))) continue;
      throw Failure(fmt::format("LD_PRELOAD names {}, which did not load", preload.string()));
    }
  }

  Lab& lab_;
  Launch launch_;
  WorkerLog log_;
  std::optional<TemporaryFolder> imports_;
  std::optional<Worker> worker_;
  Loaded loaded_;
  std::vector<std::string> modules_;
};

}  // namespace

void ProcessLab::LogTo(const fs::path& folder) {
  fs::create_directories(folder);
  logs_ = fs::absolute(folder);
}

std::unique_ptr<Runner> ProcessLab::Load(const Launch& launch) {
  return std::make_unique<ProcessRunner>(*this, launch,
                                         logs_.empty() ? "" : logs_ / LogName(launch));
}

bool ProcessLab::Intact(const Build& build) { return FilesIntact(build); }

double ProcessLab::Now() {
  return Seconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

HostRecord ProcessLab::DescribeHost() {
  const Host host = ReadHost();
  return {HostFingerprint(host), AsTexts(host)};
}

std::map<std::string, double> ProcessLab::Probe(const Placement& placement) {
  return RunProbes(placement);
}

Interference ProcessLab::ReadSignals(const Placement& placement) {
  return ReadInterference(placement.cpus);
}

double ProcessLab::FreeMemoryMb() { return AvailableMemoryMb(); }

}  // namespace nightbench
