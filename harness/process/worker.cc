#include "harness/process/worker.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/base/text.h"
#include "harness/placement/index_list.h"
#include "harness/process/capture.h"
#include "harness/process/log_file.h"
#include "harness/process/process_tree.h"
#include "harness/process/procfs.h"
#include "harness/process/reply.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using Clock = std::chrono::steady_clock;
using Kind = WorkerFailure::Kind;

constexpr int kExitGraceMs = 1000;
constexpr Seconds kStopLimit(10);
constexpr Seconds kSharedSignalDelay(0.25);
constexpr size_t kQuotedBytes = 120;

long OutOfMemoryKills() { return KernelCounter(ReadKernelFile("/proc/vmstat"), "oom_kill"); }

bool MentionsFailedAllocation(std::string_view log) {
  return std::ranges::any_of(std::array{"std::bad_alloc", "MemoryError", "Cannot allocate memory"},
                             [&](const char* sign) { return log.find(sign) != log.npos; });
}

bool HasMemoryPolicy(pid_t process, const std::vector<int>& nodes) {
  std::ifstream maps(ProcessFolder(process) / "numa_maps");
  std::string address, policy;
  maps >> address >> policy;
  return policy == "bind:" + FormatIndexList(nodes);
}

}  // namespace

Environment SecretsToMask(const WorkerSpec& spec) {
  Environment secrets = spec.secrets;
  for (const auto& [name, value] : spec.unseen_secrets) {
    if (secrets.try_emplace(name, value).first->second != value) secrets[name + "_TONIGHT"] = value;
  }
  return secrets;
}

Environment WorkerEnvironment(const WorkerSpec& spec) {
  Environment environment = spec.environment;
  environment.insert(spec.secrets.begin(), spec.secrets.end());
  environment.merge(BasicEnvironment());
  const Placement& placement = spec.placement;
  if (placement.cpus.empty()) return environment;

  // The plan decides the threads and their places, whatever a build's own variables say.
  for (const char* old :
       {"KMP_AFFINITY", "KMP_HW_SUBSET", "GOMP_CPU_AFFINITY", "OMP_THREAD_LIMIT"}) {
    environment.erase(old);
  }
  for (const char* count : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}) {
    environment[count] = std::to_string(placement.threads);
  }
  environment["OMP_DYNAMIC"] = "false";
  environment["OMP_PROC_BIND"] = "close";
  environment["OMP_PLACES"] = fmt::format("{{{}}}", fmt::join(placement.thread_order, "},{"));
  return environment;
}

const char* WorkerFailure::status() const {
  if (kind_ == Kind::kTimeout) return "timeout";
  return kind_ == Kind::kOutOfMemory ? "oom" : "fail_to_run";
}

// The pipes to a worker, and how each way of losing it is told.
class Worker::Session {
 public:
  explicit Session(const WorkerSpec& spec)
      : placement_(spec.placement),
        secrets_(SecretsToMask(spec), spec.folder),
        mask_log_(spec.mask_log),
        log_(spec.log),
        tree_({.arguments = spec.command,
               .environment = WorkerEnvironment(spec),
               .folder = spec.folder,
               .streams = {requests_.reader.get(), replies_.writer.get(), errors_.file().get()},
               .cpus = placement_.cpus,
               .nodes = placement_.nodes,
               .view = spec.view,
               .watch = spec.watch}) {
    if (!tree_.start_error().empty()) throw WorkerFailure(Kind::kCannotStart, tree_.start_error());
    // We keep the reading end of the requests open, so that writing never raises SIGPIPE.
    replies_.writer = Descriptor();
    fcntl(requests_.writer.get(), F_SETFL, O_NONBLOCK);
    fcntl(replies_.reader.get(), F_SETFL, O_NONBLOCK);
  }

  ~Session() {
    Resume();
    requests_.writer = Descriptor();
    pollfd end = {tree_.end_event(), POLLIN, 0};
    if (!answering_) poll(&end, 1, kExitGraceMs);
    Finish();
  }

  const Placement& placement() const { return placement_; }
  ProcessTree& tree() { return tree_; }

  json Request(const json& request, Seconds timeout) {
    op_ = request.value("op", "");
    while (Receive()) {
    }
    if (!received_.empty()) FailGarbled("wrote to stdout without being asked", received_);
    answering_ = true;
    Resume();
    const std::string line =
        Exchange(request.dump(-1, ' ', false, json::error_handler_t::replace) + '\n', timeout);
    answering_ = false;

    SaveLog(/*ended=*/false);
    try {
      return ParseReply(line, secrets_);
    } catch (const std::invalid_argument& fault) {
      FailGarbled(fault.what(), line);
    }
  }

  void Pause() {
    const auto start = Clock::now();
    // A thread waiting for a disk, or in vfork, stops before it runs any more of its own code.
    const auto halted = [](const fs::path& thread) {
      return std::string_view("TtZXD").find(ThreadState(thread)) != std::string_view::npos;
    };
    // Looking again after the stop finds a child that was forked in the meantime.
    while (paused_ != tree_.Members() || !std::ranges::all_of(ThreadFolders(paused_), halted)) {
      if (Clock::now() - start > kStopLimit) Fail(Kind::kTimeout, "the worker did not stop");
      if (paused_ == tree_.Members()) SleepFor(std::chrono::microseconds(50));
      paused_ = tree_.Members();
      for (const pid_t process : paused_) kill(process, SIGSTOP);
    }
  }

  [[noreturn]] void Fail(Kind kind, const std::string& cause) {
    Finish();
    const std::string tail = LogTail();
    throw WorkerFailure(kind, tail.empty() ? cause : cause + "; its log ends: " + tail);
  }

  [[noreturn]] void FailEnded() {
    const int status = tree_.Finish();
    const int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    // A shell that wraps the worker reports a signal as 128 plus its number.
    const bool killed = number == SIGKILL || status == W_EXITCODE(128 + SIGKILL, 0);
    // A scheduler signals every process of a job. If ours is on its way, the row is not to blame.
    if (killed || number == SIGTERM) SleepFor(kSharedSignalDelay);

    if (killed && OutOfMemoryKills() > out_of_memory_kills_) {
      Fail(Kind::kOutOfMemory,
           fmt::format("the kernel killed the worker in '{}' for lack of memory", op_));
    }
    Fail(MentionsFailedAllocation(LogTail()) ? Kind::kOutOfMemory : Kind::kCrash,
         fmt::format("the worker {} in '{}'", DescribeWaitStatus(status), op_));
  }

 private:
  void Finish() {
    tree_.Finish();
    paused_.clear();
    SaveLog(/*ended=*/true);
  }

  std::string LogTail() const {
    return LastLines(mask_log_(secrets_.Masked(errors_.ReadAll(kMaxLogBytes))));
  }

  // A line waits for its end, since it may stop in the middle of a secret. A log that cannot be
  // written is no reason to lose a row.
  void SaveLog(bool ended) {
    if (log_.empty()) return;
    const size_t end = errors_.size();
    const std::string text = errors_.Read(logged_, end, kMaxLogBytes);
    const size_t whole = ended ? text.size() : text.find_last_of("\r\n") + 1;
    logged_ = end - (text.size() - whole);
    if (whole > 0) AppendToLog(log_, mask_log_(secrets_.Masked(text.substr(0, whole))));
  }

  void Resume() {
    for (const pid_t process : std::exchange(paused_, {})) kill(process, SIGCONT);
  }

  // Reads one block, dropping blank lines before a reply. Returns whether more may be waiting.
  bool Receive() {
    if (!replies_.reader) return false;
    std::array<char, 1 << 16> block;
    const ssize_t size = read(replies_.reader.get(), block.data(), block.size());
    if (size == 0) replies_.reader = Descriptor();
    if (size <= 0) return false;
    received_.append(block.data(), size);
    received_.erase(0, received_.find_first_not_of(" \t\r\n"));
    bytes_since_reply_ += size;
    if (bytes_since_reply_ > kMaxReplyBytes) {
      FailGarbled(fmt::format("sent a reply of over {} MB", kMaxReplyBytes >> 20), received_);
    }
    return true;
  }

  std::string Exchange(std::string_view unsent, Seconds timeout) {
    const auto start = Clock::now();
    size_t end = 0;
    for (size_t seen = 0; (end = received_.find('\n', seen)) == std::string::npos;) {
      seen = received_.size();
      std::array<pollfd, 3> events = {{{unsent.empty() ? -1 : requests_.writer.get(), POLLOUT, 0},
                                       {replies_.reader.get(), POLLIN, 0},
                                       {tree_.end_event(), POLLIN, 0}}};
      if (!WaitWhileCapturing(events, timeout - (Clock::now() - start), {&errors_})) {
        Fail(Kind::kTimeout,
             fmt::format("the worker did not answer '{}' within {:.4g} s", op_, timeout.count()));
      }
      if (events[0].revents != 0) {
        unsent.remove_prefix(
            std::max<ssize_t>(0, write(events[0].fd, unsent.data(), unsent.size())));
      }
      if (!Receive() && events[2].revents != 0) FailEnded();
    }
    std::string line = received_.substr(0, end);
    received_.erase(0, received_.find_first_not_of(" \t\r\n", end));
    bytes_since_reply_ = received_.size();
    return line;
  }

  [[noreturn]] void FailGarbled(std::string_view fault, std::string_view text) {
    Fail(Kind::kGarbled, fmt::format("the worker {} in '{}': {}", fault, op_,
                                     AsText(Trim(secrets_.Masked(text).substr(0, kQuotedBytes)))));
  }

  Placement placement_;
  Secrets secrets_;
  decltype(WorkerSpec::mask_log) mask_log_;
  fs::path log_;
  Capture errors_;
  size_t logged_ = 0;  // Bytes of `errors_`.
  Pipe requests_, replies_;
  long out_of_memory_kills_ = OutOfMemoryKills();
  ProcessTree tree_;
  std::vector<pid_t> paused_;
  std::string op_, received_;
  size_t bytes_since_reply_ = 0;
  bool answering_ = false;
};

Worker::Worker(const WorkerSpec& spec) {
  if (spec.placement.simulated) {
    throw UsageError(
        "HWLOC_XMLFILE or HWLOC_SYNTHETIC describes another machine: unset it, or add --dry-run");
  }
  session_ = std::make_unique<Session>(spec);
}

Worker::~Worker() = default;

json Worker::Request(const json& request, Seconds timeout) {
  return session_->Request(request, timeout);
}

void Worker::Pause() { session_->Pause(); }

Binding Worker::ReadBinding() {
  const Placement& plan = session_->placement();
  ProcessTree& tree = session_->tree();
  std::set<int> cpus;
  for (const fs::path& thread : ThreadFolders(tree.Members())) {
    const auto mask =
        ParseIndexList(KernelField(ReadKernelFile(thread / "status"), "Cpus_allowed_list"));
    if (mask) cpus.insert(mask->begin(), mask->end());
  }
  if (cpus.empty()) session_->FailEnded();

  Binding binding;
  binding.cpus.assign(cpus.begin(), cpus.end());
  if (!plan.cpus.empty() && binding.cpus != plan.cpus) {
    binding.problems.push_back(fmt::format("the threads may run on CPUs {}, not the planned {}",
                                           FormatIndexList(binding.cpus),
                                           FormatIndexList(plan.cpus)));
  }
  if (!plan.nodes.empty()) {
    binding.memory_bound = plan.uniform_memory || HasMemoryPolicy(tree.Members().at(0), plan.nodes);
    if (!binding.memory_bound) {
      binding.problems.push_back(tree.memory_error().empty()
                                     ? "the worker changed its memory policy"
                                     : tree.memory_error());
    }
  }
  if (plan.strict && !binding.problems.empty()) {
    session_->Fail(Kind::kNotBound,
                   fmt::format("strict placement: {}", fmt::join(binding.problems, "; ")));
  }
  return binding;
}

WorkerUsage Worker::ReadUsage() {
  const std::vector<pid_t>& processes = session_->tree().Members();
  waited_s_ += wait_meter_.WaitedForOthers(processes, session_->placement().cpus.size());
  WorkerUsage usage = {.waited_s = waited_s_};
  for (const fs::path& thread : ThreadFolders(processes)) {
    usage.involuntary_switches +=
        KernelCounter(ReadKernelFile(thread / "status"), "nonvoluntary_ctxt_switches");
  }
  return usage;
}

double Worker::ReadPeakMemoryMb() {
  const double megabytes = PeakMemoryMb(session_->tree().Members());
  if (megabytes == 0) session_->FailEnded();
  return megabytes;
}

std::vector<fs::path> Worker::MappedFiles() {
  std::set<fs::path> files;
  for (const pid_t process : session_->tree().Members()) {
    for (fs::path& file : MappedCode(process)) files.insert(std::move(file));
  }
  if (files.empty()) session_->FailEnded();
  return {files.begin(), files.end()};
}

}  // namespace nightbench
