#include "harness/night/night_host.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/hash.h"
#include "harness/host/host.h"
#include "harness/host/selftest.h"
#include "harness/night/results.h"
#include "harness/records/json.h"
#include "harness/report/terminal/progress.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

// A build under test is left out: if it is broken, its rows must fail, not the night.
bool UsesInstalledKernels(const Config& config) {
  if (config.build.git || !config.build.worker.empty() || !config.build.folder.empty())
    return false;
  return std::ranges::any_of(config.cases, [&](const Request& request) {
    const auto backend = config.backends.find(request.task.subject.backend);
    return backend != config.backends.end() && backend->second.runtime == Runtime::kNative;
  });
}

void SelftestOnNewCpu(const fs::path& results) {
  const Host host = ReadHost();
  const fs::path proof = results / "selftests" / (HashText(host.cpu + host.isa) + ".json");
  if (fs::exists(proof)) return;
  nlohmann::json reply = RunSelftest();
  if (reply["passed"] != true) {
    throw HarnessError(
        fmt::format("the self-test failed on {}: {}", host.cpu, DescribeSelftest(reply)));
  }
  spdlog::info("first night on {}: {}", host.cpu, DescribeSelftest(reply));
  reply["cpu"] = host.cpu;
  WriteFileAtomically(proof, Dump(reply, 1) + "\n");
}

}  // namespace

NightHost::NightHost(const Config& config, const std::string& activity)
    : lock_(HostLockPath(), activity),
      machine_(config.results, config.keep.snapshots),
      deadline_(machine_.Now() + config.deadline_s.value_or(kNever)) {
  machine_.CreateSnapshots();
  if (UsesInstalledKernels(config)) SelftestOnNewCpu(config.results);
}

void NightHost::Measure(History& history, const Night& night, const Suite& suite,
                        std::optional<std::set<std::string>> keys) {
  Progress progress;
  MeasureNight(machine_, history, night, suite,
               {.keys = std::move(keys),
                .deadline = deadline_,
                .on_start = [&](size_t cases) { progress.SetTotal(cases); },
                .on_step = progress.Steps(),
                .on_row = [&](const Row&) { progress.Advance(); }});
}

}  // namespace nightbench
