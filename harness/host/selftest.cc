#include "harness/host/selftest.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <set>

#include "harness/base/installation.h"
#include "harness/process/worker.h"

namespace nightbench {

using nlohmann::json;

json RunSelftest() {
  constexpr Seconds kTimeout(600);
  WorkerSpec spec;
  spec.command = {NativeWorkerPath()};
  spec.environment = TuningEnvironment();
  spec.placement = PlanPlacement(ReadTopology(), {});
  try {
    json reply = Worker(spec).Request({{"op", "selftest"}}, kTimeout);
    if (reply["passed"].is_boolean() && !reply["kernels"].empty()) return reply;
    throw HarnessError("the self-test did not run: " +
                       reply.value("error", "it checked no kernel"));
  } catch (const WorkerFailure& failure) {
    throw HarnessError(fmt::format("the self-test did not finish: {}", failure.what()));
  }
}

std::string DescribeSelftest(const json& reply) {
  const json& kernels = reply.at("kernels");
  std::set<std::string> targets;
  std::string failures;
  size_t passed = 0;
  for (json kernel : kernels) {
    targets.insert(kernel.value("target", ""));
    if (kernel.value("passed", false)) {
      ++passed;
      continue;
    }
    failures +=
        fmt::format("\n  {} on {}: error {}, limit {}", kernel.value("name", ""),
                    kernel.value("target", ""), kernel["error"].dump(), kernel["limit"].dump());
  }
  return fmt::format("{} of {} kernel checks passed, on {}{}", passed, kernels.size(),
                     fmt::join(targets, ", "), failures);
}

}  // namespace nightbench
