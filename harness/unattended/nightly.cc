#include "harness/unattended/nightly.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "harness/base/clock.h"
#include "harness/fleet/parts.h"
#include "harness/fleet/slurm.h"
#include "harness/night/night_host.h"
#include "harness/night/results.h"
#include "harness/night/sound_history.h"
#include "harness/process/command.h"
#include "harness/records/json.h"
#include "harness/report/terminal/text.h"
#include "harness/unattended/timetable.h"
#include "harness/unattended/tracking.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

struct Ending {
  ExitStatus status = ExitStatus::kUnfinished;
  std::string night;
  fs::path report;
  std::string summary;
};

void RunFinishHook(const Config& config, const Ending& ending) {
  constexpr Seconds kTimeout(600);
  if (config.unattended.on_finish.empty()) return;
  Command hook = {.arguments = config.unattended.on_finish,
                  .folder = config.folder,
                  .input = ending.summary,
                  .timeout = kTimeout,
                  .may_leave_processes = true};
  hook.arguments.push_back(ending.report);
  hook.environment["NIGHTBENCH_STATUS"] = std::to_string(static_cast<int>(ending.status));
  hook.environment["NIGHTBENCH_SUITE"] = config.suite;
  hook.environment["NIGHTBENCH_NIGHT"] = ending.night;
  ForgetInterrupt();
  const CommandResult result = RunCommand(hook);
  if (result.ok) return;
  // Its own words may hold a token or a webhook's address, so they stay out of the log file.
  spdlog::error("the on_finish command {}", result.outcome);
  if (!result.errors.empty()) std::fputs((result.errors + "\n").c_str(), stderr);
}

Outcome RunHere(const Config& config, const Suite& suite, History& history) {
  NightHost host(config, "a night of " + suite.name);
  const Night night = OpenNight(host.machine(), history, suite);
  spdlog::info("night {} of suite {}: {} cases", night.id, suite.name, suite.jobs.size());
  Prune(config, history);  // First, so that keeping less helps a full disk.
  host.machine().LogTo(WorkerLogsIn(config.results, night));
  host.Measure(history, night, suite);
  return ConcludeNight(history, night, suite,
                       [&](const Outcome& ended) { Publish(config.results, history, ended); });
}

// What every way of making a night shares.
Ending MakeNight(const Config& config, const NightlyOptions& options,
                 const std::function<Outcome(History&)>& make) {
  const fs::path& results = config.results;
  fs::create_directories(results);
  const Lock lock(NightLockPath(results), "a night of " + config.suite);
  RequireSoundHistory(results);
  History history(results, History::Access::kCreate);
  LogIn(results);
  Store(TimetableOf(config, Now()), results);

  const Outcome outcome = make(history);
  const Night& night = outcome.night.value();
  spdlog::info("night {} is {}", night.id, Name(night.state));
  Ending ending = {ExitStatusOf(outcome, options.count_older_findings), night.id,
                   ReportIn(results, night),
                   fmt::format("{}\nReport: {}\n", FormatOutcome(outcome, results),
                               ReportIn(results, night).string())};
  options.print(outcome, ending.summary);

  return ending;
}

// The hook runs once the locks are free, so that it may run `nightbench repro`.
ExitStatus WithFinishHook(const Config& config, const std::function<Ending()>& night) {
  Ending ending;
  try {
    ending = night();
  } catch (const std::exception& error) {
    ReportUnfinished(config, ExitStatusOf(error), error.what());
    throw;
  }
  RunFinishHook(config, ending);
  return ending.status;
}

}  // namespace

ExitStatus RunNightly(const Config& config, const NightlyOptions& options) {
  return WithFinishHook(config, [&] {
    // A mistake in the config shows before anything is built or written.
    const bool here = !config.unattended.slurm;
    const Suite suite = here ? Planner(config).PlanSuite() : Suite();
    return MakeNight(config, options, [&](History& history) {
      if (!config.build.git)
        return here ? RunHere(config, suite, history) : RunOnSlurm(config, history);
      return TrackRepository(config, history, [&](const Config& built) {
        return here ? RunHere(built, Planner(built).PlanSuite(), history)
                    : RunOnSlurm(built, history);
      });
    });
  });
}

ExitStatus MergeNightly(const Config& config, const NightlyOptions& options) {
  return WithFinishHook(config, [&] {
    return MakeNight(config, options,
                     [&](History& history) { return Parts(config).Merge(history, kLostPart); });
  });
}

void ReportUnfinished(const Config& config, ExitStatus status, const std::string& cause) {
  RunFinishHook(config, {status, "", LogFileIn(config.results),
                         fmt::format("The night of {} did not finish: {}\n", config.suite, cause)});
}

}  // namespace nightbench
