#include "harness/process/native.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/base/error.h"
#include "harness/base/installation.h"

namespace nightbench {

nlohmann::json AskInstalledWorker(const nlohmann::json& request, const Placement& placement,
                                  std::string_view job) {
  constexpr Seconds kTimeout(600);
  try {
    return Worker({{NativeWorkerPath()}, TuningEnvironment(), {}, placement, {}})
        .Request(request, kTimeout);
  } catch (const WorkerFailure& failure) {
    throw HarnessError(fmt::format("{} did not finish: {}", job, failure.what()));
  }
}

}  // namespace nightbench
