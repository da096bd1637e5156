#include "harness/process/usage.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <numeric>
#include <span>

#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/process/procfs.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

// Fields of /proc/PID/stat, counted from the state.
constexpr size_t kChildFaults = 8, kChildUserTicks = 13, kChildSystemTicks = 14, kLastCpu = 36;

long StatNumber(const fs::path& folder, size_t index) {
  return ParseNumber<long>(StatField(folder, index)).value_or(0);
}

}  // namespace

double PeakMemoryMb(const std::vector<pid_t>& processes) {
  struct Process {
    long peak_kb;
    long now_kb;
    fs::path thread;
  };
  std::vector<Process> living;
  for (const pid_t process : processes) {
    // getrusage would report our own peak where that is higher: it survives fork and exec. The
    // first thread may have ended, and then knows nothing.
    for (fs::path& thread : ThreadFolders({process})) {
      const std::string status = ReadKernelFile(thread / "status");
      if (KernelCounter(status, "VmHWM") == 0) continue;
      living.push_back(
          {KernelCounter(status, "VmHWM"), KernelCounter(status, "VmRSS"), std::move(thread)});
      break;
    }
  }
  if (living.empty()) return 0;
  std::ranges::sort(living, std::greater(), &Process::peak_kb);
  long total_kb = living.front().peak_kb;
  for (const Process& process : std::span(living).subspan(1)) {
    const std::string pages = ReadKernelFile(process.thread / "smaps_rollup");
    total_kb += KernelCounter(pages, "Private_Clean") + KernelCounter(pages, "Private_Dirty") +
                process.peak_kb - process.now_kb;
  }
  return total_kb / 1024.0;
}

double WaitMeter::RanBeforeEnding(const std::vector<pid_t>& processes, double living_s) {
  double all_s = 0;
  long ticks = 0, faults = 0;
  for (const pid_t process : processes) {
    clockid_t clock{};
    timespec time{};
    if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &time) != 0) continue;
    const double seconds = time.tv_sec + time.tv_nsec / 1e9;
    all_s += seconds - std::exchange(process_s_[process], seconds);
    const fs::path folder = ProcessFolder(process);
    ticks += StatNumber(folder, kChildUserTicks) + StatNumber(folder, kChildSystemTicks);
    faults += StatNumber(folder, kChildFaults);
  }
  // Children's times come in ticks, each of the two rounded down. Any child has page faults.
  const bool had_children = faults != std::exchange(children_faults_, faults);
  const long new_ticks = std::max(0L, ticks - std::exchange(children_ticks_, ticks));
  return std::max(0.0, all_s - living_s) +
         (had_children ? (new_ticks + 2.0) / sysconf(_SC_CLK_TCK) : 0);
}

double WaitMeter::WaitedForOthers(const std::vector<pid_t>& processes, size_t cpus) {
  std::vector<std::pair<long, Times>> since;  // With each thread's CPU.
  std::map<long, double> ran_on;
  std::vector<double> ran;
  const std::map<std::string, Times> before = std::exchange(threads_, {});
  for (const fs::path& thread : ThreadFolders(processes)) {
    const std::string schedstat = ReadKernelFile(thread / "schedstat");
    const auto fields = Words(schedstat);
    if (fields.size() < 2) continue;
    const auto seconds = [&](size_t i) { return ParseNumber<double>(fields[i]).value_or(0) / 1e9; };
    const Times now = threads_[thread] = {seconds(0), seconds(1)};
    const Times then = before.contains(thread) ? before.at(thread) : Times();
    const long cpu = StatNumber(thread, kLastCpu);
    since.push_back({cpu, {now.ran_s - then.ran_s, now.waited_s - then.waited_s}});
    ran_on[cpu] += ran.emplace_back(now.ran_s - then.ran_s);
  }
  const double ended_s = RanBeforeEnding(processes, std::reduce(ran.begin(), ran.end()));
  // Threads that are not pinned move about, so those beyond one a CPU may have been in anyone's
  // way.
  std::ranges::sort(ran, std::greater());
  const double surplus_s = std::reduce(ran.begin() + std::min(cpus, ran.size()), ran.end());
  double longest = 0;
  for (const auto& [cpu, times] : since) {
    const double own_s = ended_s + std::max(surplus_s, ran_on[cpu] - times.ran_s);
    longest = std::max(longest, times.waited_s - own_s);
  }
  return longest;
}

}  // namespace nightbench
