#include "harness/unattended/daemon.h"

#include <fmt/format.h>
#include <signal.h>
#include <spdlog/spdlog.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <memory>

#include "harness/base/clock.h"
#include "harness/base/hash.h"
#include "harness/config/shipped.h"
#include "harness/fleet/parts.h"
#include "harness/host/lock.h"
#include "harness/night/results.h"
#include "harness/process/process_tree.h"
#include "harness/unattended/nightly.h"
#include "harness/unattended/timetable.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

// A suite that the daemon looks after.
struct Charge {
  Config config;
  Timetable timetable;
  std::shared_ptr<Lock> lock;  // Keeps a second daemon from running the same nights.
  long attempted = 0;          // When its last night under this daemon ended, well or not.
};

using Charges = std::map<fs::path, Charge>;  // By the lock's path.

// However many nights were missed, there is one moment at which the next is due.
long Due(const Charge& charge) {
  long covered = UnlessAhead(charge.attempted, Now());
  try {
    if (fs::exists(History::FileIn(charge.config.results))) {
      const History history(charge.config.results, History::Access::kRead);
      const std::vector<Night> last = history.LastNights(1, charge.config.suite);
      const bool cut_short = (!last.empty() && last[0].state == NightState::kRunning) ||
                             fs::exists(Parts(charge.config).folder());
      if (cut_short && charge.attempted == 0 && !Lock::Holder(NightLockPath(charge.config.results)))
        return 0;
      if (!last.empty())
        covered =
            std::max(covered, UnlessAhead(std::max(last[0].started, last[0].finished), Now()));
    }
  } catch (const std::exception& error) {
    // The night will fail in the same way, and tell the finish hook.
    spdlog::error("{}", error.what());
  }
  return NextDue(charge.timetable, covered).value();
}

[[noreturn]] void BecomeNight(const Charge& charge, const sigset_t& blocked) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  // The night has the daemon's name, so a reload by `pkill -HUP` reaches it too.
  signal(SIGHUP, SIG_IGN);
  sigprocmask(SIG_UNBLOCK, &blocked, nullptr);
  _exit(RunAndLogErrors([&] { return RunNightly(charge.config, {}); }));
}

class Daemon {
 public:
  Daemon(std::vector<std::string> config_files, std::optional<fs::path> results)
      : config_files_(std::move(config_files)), results_(std::move(results)) {
    sigemptyset(&handled_);
    for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGCHLD}) sigaddset(&handled_, number);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &handled_, nullptr);
    signals_ = Descriptor(signalfd(-1, &handled_, SFD_CLOEXEC));
    // A timer on the wall clock stays right through suspends and clock steps.
    timer_ = Descriptor(timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC));
    if (!signals_ || !timer_) ThrowErrno("set up the daemon's timer");
    Load();
  }

  int Run() {
    int nights = 0;
    while (!stopping_) {
      std::multimap<long, fs::path> queue;
      for (const auto& [name, charge] : charges_) queue.emplace(Due(charge), name);
      const auto& [due, name] = *queue.begin();
      if (due <= Now()) {
        RunNight(name);
        ++nights;
      } else {
        spdlog::info("next: {} at {}", charges_.at(name).config.suite, FormatTime(due));
        Wait(due);
      }
    }
    return nights;
  }

 private:
  // Takes all of the configs, or throws and changes nothing.
  void Load() {
    Charges loaded;
    for (const std::string& file : config_files_) {
      Charge charge;
      const Config& config = charge.config = ReadNamedConfig(file);
      if (config.unattended.schedules.empty()) {
        throw UsageError(file + R"( has no schedule; add one, such as "schedule": "03:30")");
      }
      if (!config.unattended.slurm) Planner(config).PlanSuite();
      charge.config.results = fs::weakly_canonical(fs::absolute(results_.value_or(config.results)));
      charge.timetable = TimetableOf(config, Now());

      const fs::path name =
          charge.config.results / fmt::format("daemon-{}.lock", HashText(config.suite));
      if (loaded.contains(name)) {
        throw UsageError(fmt::format(
            "two configs have the suite name '{}'; give {} its own \"suite\"", config.suite, file));
      }
      if (const auto known = charges_.find(name); known != charges_.end()) {
        charge.lock = known->second.lock;
        charge.attempted = known->second.attempted;
      } else if (const auto holder = Lock::Holder(name)) {
        throw UsageError(fmt::format("{} is already run by {}", file, *holder));
      } else {
        fs::create_directories(charge.config.results);
        charge.lock = std::make_shared<Lock>(name, "the daemon for " + config.suite);
      }
      loaded.emplace(name, std::move(charge));
    }
    for (const auto& [name, charge] : loaded) Store(charge.timetable, charge.config.results);
    charges_ = std::move(loaded);
  }

  void Reload() {
    try {
      Load();
      spdlog::info("reloaded the configs");
    } catch (const std::exception& error) {
      spdlog::error("keeping the old configs: {}", error.what());
    }
  }

  // Sleeps until a signal, until the clock is set, or until `time` unless that is 0.
  void Wait(long time) {
    const itimerspec alarm = {.it_interval = {}, .it_value = {time, 0}};
    timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &alarm, nullptr);
    std::array<pollfd, 2> events = {{{signals_.get(), POLLIN, 0}, {timer_.get(), POLLIN, 0}}};
    poll(events.data(), events.size(), -1);
    signalfd_siginfo received;
    if (events[0].revents == 0 || read(signals_.get(), &received, sizeof received) <= 0) return;
    if (received.ssi_signo == SIGHUP) Reload();
    if (received.ssi_signo == SIGTERM || received.ssi_signo == SIGINT) stopping_ = true;
  }

  // In a process of its own, so that its memory goes back and its crash spares the daemon.
  void RunNight(const fs::path& name) {
    const Charge charge = charges_.at(name);
    const pid_t night = fork();
    if (night == 0) BecomeNight(charge, handled_);
    if (night < 0) ThrowErrno("start a night");
    int status = 0;
    while (waitpid(night, &status, WNOHANG) == 0) {
      const bool was_stopping = stopping_;
      Wait(0);
      if (stopping_ && !was_stopping) kill(night, SIGTERM);
    }
    if (charges_.contains(name)) charges_.at(name).attempted = Now();
    spdlog::info("the night of {} {}", charge.config.suite, DescribeWaitStatus(status));
    if (WIFSIGNALED(status)) {
      ReportUnfinished(charge.config, ExitStatus::kUnfinished, "it " + DescribeWaitStatus(status));
    }
  }

  std::vector<std::string> config_files_;
  std::optional<fs::path> results_;
  sigset_t handled_;
  Descriptor signals_, timer_;
  Charges charges_;
  bool stopping_ = false;
};

}  // namespace

int RunDaemon(const std::vector<std::string>& config_files,
              const std::optional<fs::path>& results) {
  return Daemon(config_files, results).Run();
}

}  // namespace nightbench
