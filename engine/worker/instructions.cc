#include "engine/worker/instructions.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

namespace nightbench::worker {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

File StartCounter() {
  perf_event_attr event{};
  event.size = sizeof event;
  event.type = PERF_TYPE_HARDWARE;
  event.config = PERF_COUNT_HW_INSTRUCTIONS;
  event.exclude_kernel = 1;
  event.exclude_hv = 1;
  event.pinned = 1;  // A counter that had to share its register reads as empty, not as too low.
  const auto descriptor = syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
  return {descriptor < 0 ? nullptr : fdopen(static_cast<int>(descriptor), "r"), std::fclose};
}

}  // namespace

std::optional<int64_t> CountInstructions(bool wanted, const std::function<void()>& work) {
  const File counter = wanted ? StartCounter() : File(nullptr, std::fclose);
  work();
  int64_t count = 0;
  const bool counted = counter && read(fileno(counter.get()), &count, sizeof count) > 0;
  return counted && count > 0 ? std::optional(count) : std::nullopt;
}

}  // namespace nightbench::worker
