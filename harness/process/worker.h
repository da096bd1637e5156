#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/base/interrupt.h"
#include "harness/placement/placement.h"
#include "harness/process/environment.h"
#include "harness/process/file_view.h"
#include "harness/process/path_watch.h"
#include "harness/process/usage.h"

namespace nightbench {

struct WorkerSpec {
  std::vector<std::string> command;  // Looked up on the worker's own PATH, from `folder`.
  Environment environment;           // Added to BasicEnvironment() and the placement's variables.
  std::filesystem::path folder;      // The working directory; empty keeps ours.
  Placement placement;               // With no CPUs the worker is not pinned.
  std::filesystem::path log;         // If given, it gets stderr after each reply.
  FileView view = {};
  PathWatch* watch = nullptr;       // It must outlive the worker.
  Environment secrets = {};         // More variables, which are masked in whatever it says.
  Environment unseen_secrets = {};  // Masked too, since it may read them from a file.
  // Hides what was not known when it started.
  std::function<std::string(std::string_view)> mask_log = [](std::string_view text) {
    return std::string(text);
  };
};

// Both kinds, under distinct names.
Environment SecretsToMask(const WorkerSpec& spec);

// All the variables that its process starts with.
Environment WorkerEnvironment(const WorkerSpec& spec);

// The worker is gone, with every process that it started. The text says why, and ends with the last
// lines of its log. This fails one row, not the command.
class WorkerFailure : public std::runtime_error {
 public:
  enum class Kind { kCannotStart, kCrash, kTimeout, kOutOfMemory, kGarbled, kNotBound };

  WorkerFailure(Kind kind, const std::string& text) : std::runtime_error(text), kind_(kind) {}
  Kind kind() const { return kind_; }

  // The row's status: "timeout", "oom" or "fail_to_run".
  const char* status() const;

 private:
  Kind kind_;
};

// The placement that a worker really has.
struct Binding {
  std::vector<int> cpus;  // The union of every thread's mask, ascending.
  bool memory_bound = false;
  std::vector<std::string> problems;  // How it departs from the plan; empty if it does not.
};

// Both only grow.
struct WorkerUsage {
  long involuntary_switches = 0;  // Over all its threads.
  double waited_s = 0;            // For other processes, by the thread that waited longest.
};

// A pinned process that speaks docs/protocol.md. It and all its descendants end with this object,
// and also when nightbench is killed.
class Worker {
 public:
  static constexpr size_t kMaxReplyBytes = size_t{16} << 20;

  // Throws WorkerFailure if the command cannot be started, and UsageError for a simulated topology.
  explicit Worker(const WorkerSpec& spec);
  ~Worker();

  // Resumes the worker if it is paused, and returns its reply: an object with a boolean "ok", which
  // may be false. Throws WorkerFailure or Interrupted.
  nlohmann::json Request(const nlohmann::json& request, Seconds timeout);

  // Returns once no thread of the worker can run, since idle OpenMP threads spin.
  void Pause();

  // Reads the masks back; call it after a first run, when the threads exist. Under a strict
  // placement any problem is a WorkerFailure.
  Binding ReadBinding();

  WorkerUsage ReadUsage();
  double ReadPeakMemoryMb();  // Of all its living processes.

  // The programs and shared libraries that its processes have mapped, sorted. One that was deleted
  // or replaced since is left out.
  std::vector<std::filesystem::path> MappedFiles();

 private:
  class Session;
  std::unique_ptr<Session> session_;
  WaitMeter wait_meter_;
  double waited_s_ = 0;
};

}  // namespace nightbench
