#include "harness/process/native.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/base/error.h"
#include "harness/base/installation.h"
#include "harness/process/public_variables.h"

namespace nightbench {

nlohmann::json AskInstalledWorker(const nlohmann::json& request, const Placement& placement,
                                  std::string_view job) {
  constexpr Seconds kTimeout(600);
  try {
    WorkerSpec spec = {{NativeWorkerPath()}, TuningEnvironment(), {}, placement, {}};
    spec.secrets = SecretsAmong(spec.environment);
    return Worker(spec).Request(request, kTimeout);
  } catch (const WorkerFailure& failure) {
    throw HarnessError(fmt::format("{} did not finish: {}", job, failure.what()));
  }
}

std::string Bf16OfOneDnn(const Environment& variables) {
  Environment caps = variables;
  std::erase_if(caps, [](const auto& variable) { return !variable.first.ends_with("_CPU_ISA"); });
  constexpr Seconds kTimeout(10);
  try {
    return Worker({{NativeWorkerPath()}, caps, {}, {}, {}})
        .Request({{"op", "bf16"}}, kTimeout)
        .value("bf16", "unknown");
  } catch (const WorkerFailure&) {
    return "unknown";
  }
}

}  // namespace nightbench
