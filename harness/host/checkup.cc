#include "harness/host/checkup.h"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

#include "harness/base/interrupt.h"
#include "harness/host/interference.h"
#include "harness/placement/topology.h"
#include "harness/process/file_view.h"
#include "harness/process/native.h"
#include "harness/process/path_watch.h"

namespace nightbench {
namespace {

using State = Checkup::State;

constexpr double kIdleCpus = 0.25;

Checkup Judge(const char* name, std::string found, bool good, State otherwise, const char* fix) {
  return {name, good ? State::kGood : otherwise, std::move(found), good ? "" : fix};
}

// For a setting that a virtual machine usually hides.
Checkup JudgeSetting(const char* name, const std::string& found, bool good, const char* fix) {
  if (!found.empty()) return Judge(name, found, good, State::kWarning, fix);
  return {name, State::kNote, "not visible", "in a virtual machine, check it on the hypervisor"};
}

}  // namespace

std::vector<Checkup> CheckHost(const Host& host, double busy_cpus) {
  const std::string bf16 = Bf16OfOneDnn(TuningEnvironment());
  return {
      JudgeSetting("governor", host.governor, host.governor == "performance",
                   "the clock follows the load; run: sudo cpupower frequency-set -g performance"),
      JudgeSetting("turbo", host.turbo, host.turbo == "off",
                   "the clock follows the temperature; under /sys/devices/system/cpu, write 1 to "
                   "intel_pstate/no_turbo or 0 to cpufreq/boost"),
      JudgeSetting("smt", host.smt, host.smt == "off",
                   "other work can share a measuring core; write off to "
                   "/sys/devices/system/cpu/smt/control"),
      Judge("isolated_cpus", host.isolated_cpus.empty() ? "none" : host.isolated_cpus,
            !host.isolated_cpus.empty(), State::kNote,
            "to keep other work off the measuring CPUs, boot with isolcpus=LIST and pass --cpus "
            "LIST"),
      Judge("huge_pages", host.huge_pages.empty() ? "not supported" : host.huge_pages,
            host.huge_pages == "always" || host.huge_pages == "madvise", State::kWarning,
            "large tensors miss the TLB; write madvise to "
            "/sys/kernel/mm/transparent_hugepage/enabled"),
      Judge("quota", host.quota ? fmt::format("{:g} CPUs", *host.quota) : "none", !host.quota,
            State::kWarning,
            "a quota stalls threads in mid-call; use a cpuset: --cpuset-cpus for Docker's --cpus, "
            "AllowedCPUs= for systemd's CPUQuota="),
      Judge("load", fmt::format("{:.2f} CPUs busy, load average {:.2f}", busy_cpus, host.load),
            busy_cpus <= kIdleCpus, State::kWarning,
            "find the other work with top, and stop it or move it to other CPUs or hours"),
      Judge("file_watch", WatchProblem().empty() ? "available" : WatchProblem(),
            WatchProblem().empty(), State::kWarning,
            "a worker's data files go unseen; this needs Linux 5.5 or later, with seccomp"),
      Judge("namespaces", ViewProblem().empty() ? "available" : ViewProblem(),
            ViewProblem().empty(), State::kWarning,
            "an environment that is upgraded in place cannot be paired; on Ubuntu run: sudo sysctl "
            "kernel.apparmor_restrict_unprivileged_userns=0, and give Docker --security-opt "
            "seccomp=unconfined --security-opt apparmor=unconfined"),
      Judge("bf16", bf16, bf16 == "native", State::kNote,
            "AMP rows show no bf16 speed here; that takes AVX512-BF16, AMX or Arm BF16"),
      Judge("counters", host.counters ? "available" : "unavailable", host.counters, State::kNote,
            "run: sudo sysctl kernel.perf_event_paranoid=2; a virtual machine also needs a virtual "
            "PMU"),
  };
}

double MeasureBusyCpus() {
  constexpr Seconds kWindow(0.2);
  std::vector<int> cpus;
  for (const Cpu& cpu : ReadTopology().cpus) cpus.push_back(cpu.index);
  const Interference before = ReadInterference(cpus);
  SleepFor(kWindow);
  const Interference used = ReadInterference(cpus) - before;
  return (used.busy_s + used.steal_s) / kWindow.count();
}

const char* Name(State state) {
  return std::array{"ok", "warning", "note"}[static_cast<size_t>(state)];
}

void to_json(nlohmann::json& json, const Checkup& checkup) {
  json = {{"name", checkup.name},
          {"state", Name(checkup.state)},
          {"found", checkup.found},
          {"fix", checkup.fix}};
}

}  // namespace nightbench
