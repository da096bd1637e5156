// A config, with its schedules and the placement of its cases.
#include "harness/config/config.h"

#include "harness/base/error.h"
#include "tests/fuzz/target.h"

namespace nightbench::fuzz {
namespace {

// Two nodes of two cores, with two threads each.
Topology Machine() {
  Topology machine;
  for (int cpu = 0; cpu < 8; ++cpu) machine.cpus.push_back({cpu, cpu / 2, cpu / 4});
  machine.nodes = {0, 1};
  return machine;
}

void Read(std::string_view text) {
  constexpr long kNow = 1'800'000'000;
  const Config config = ParseConfig(text, NIGHTBENCH_SOURCE_DIR "/configs");
  ++accepted;
  Expect(config.cases.size() <= kMaxCases, "the cases are within their limit");
  Expect(Accepts<UsageError>([&] { ParseConfig(config.source, config.folder); }),
         "another host can read the config's source");
  for (const Schedule& schedule : config.unattended.schedules) {
    Expect(schedule.NextAfter(kNow) > kNow, "a schedule moves on");
  }
  if (config.cases.empty()) return;
  const Placement placement = PlanPlacement(Machine(), config.cases.back().task.placement);
  Expect(!placement.cpus.empty() && placement.threads > 0, "a placement has a CPU and a thread");
}

}  // namespace
}  // namespace nightbench::fuzz

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace nightbench;
  fuzz::Accepts<UsageError>([&] { fuzz::Read(fuzz::AsBytes(data, size)); });
  return 0;
}
