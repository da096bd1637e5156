#include "harness/measure/instructions.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/measure/context.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

using nlohmann::json;

// The worker has ended when this returns.
json Compile(const Job& job, const std::vector<std::string>& wrapper) {
  WorkerSpec spec = SpecOf(LaunchOf(job));
  spec.command.insert(spec.command.begin(), wrapper.begin(), wrapper.end());
  const json request = {{"op", "load"},
                        {"case", WireCase(job.task.subject)},
                        {"count_instructions", wrapper.empty()}};
  json reply = Worker(spec).Request(request, Seconds(job.task.timeout_s));
  if (reply["ok"] == true) return reply;
  throw HarnessError(
      fmt::format("{} did not compile: {}", Key(job.task.subject), reply.value("error", "")));
}

InstructionCount Simulate(const Job& job) {
  const TemporaryFolder folder;
  // The count is written as the step ends, so it does not wait on the worker's exit. The two
  // patterns must differ, or callgrind keeps only one.
  json reply = Compile(job, {"valgrind", "--quiet", "--tool=callgrind",
                             "--zero-before=nightbench::worker::CountInstructions*",
                             "--dump-after=*worker::CountInstructions*",
                             "--callgrind-out-file=" + (folder.path() / "count").string()});
  const long total = KernelCounter(ReadKernelFile(folder.path() / "count.1"), "summary");
  if (total == 0) {
    throw HarnessError(
        "callgrind did not see the compile step; is the worker stripped of symbols?");
  }
  return {total, "callgrind", reply["versions"].value("highway_isa", "")};
}

}  // namespace

InstructionCount CountCompile(const Job& job, bool simulate) {
  bool simulating = false;
  try {
    if (json reply = simulate ? json() : Compile(job, {});
        reply["compile_instructions"].is_number()) {
      return {reply["compile_instructions"], "hardware",
              reply["versions"].value("highway_isa", "")};
    }
    simulating = true;
    return Simulate(job);
  } catch (const WorkerFailure& failure) {
    const bool absent = simulating && failure.kind() == WorkerFailure::Kind::kCannotStart;
    throw HarnessError(fmt::format("{}: {}{}", Key(job.task.subject), failure.what(),
                                   absent ? "; without hardware counters, counting needs it" : ""));
  }
}

}  // namespace nightbench
