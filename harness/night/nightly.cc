#include "harness/night/nightly.h"

#include <spdlog/spdlog.h>

#include "harness/host/lock.h"
#include "harness/measure/process_lab.h"
#include "harness/night/night.h"
#include "harness/night/results.h"
#include "harness/records/json.h"
#include "harness/report/progress.h"

namespace nightbench {

Outcome RunNightly(const Config& config, const Suite& suite) {
  const std::filesystem::path& results = config.results;
  const Lock lock(HostLockPath(), "night of suite " + suite.name);
  ProcessLab lab(ArchiveIn(results));
  const double deadline = lab.Now() + config.deadline_s.value_or(kNever);
  History history(results, History::Access::kCreate);
  LogIn(results);

  const Night night = OpenNight(lab, history, suite);
  spdlog::info("night {} of suite {}: {} cases", night.id, suite.name, suite.jobs.size());
  Prune(results, history, config.keep);  // First, so that keeping less helps a full disk.
  lab.LogTo(WorkerLogsIn(results, night));
  Progress progress;
  MeasureNight(lab, history, night, suite,
               {.deadline = deadline,
                .on_start = [&](size_t cases) { progress.SetTotal(cases); },
                .on_step = progress.Steps(),
                .on_row = [&](const Row&) { progress.Advance(); }});

  Outcome outcome =
      ConcludeNight(history, night, suite, [&](const Outcome& ended) { Publish(results, ended); });
  spdlog::info("night {} is {}", night.id, Name(outcome.night->state));
  return outcome;
}

}  // namespace nightbench
