#include "harness/host/selftest.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <set>

#include "harness/base/error.h"
#include "harness/process/native.h"

namespace nightbench {

using nlohmann::json;

json RunSelftest() {
  json reply =
      AskInstalledWorker({{"op", "selftest"}}, PlanPlacement(ReadTopology(), {}), "the self-test");
  if (reply["passed"].is_boolean() && !reply["kernels"].empty()) return reply;
  throw HarnessError("the self-test did not run: " + reply.value("error", "it checked no kernel"));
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
