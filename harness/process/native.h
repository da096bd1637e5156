#pragma once

#include "harness/process/worker.h"

namespace nightbench {

// Starts the installed native worker for one request that needs no case. Throws HarnessError, which
// names the `job`, if no reply comes.
nlohmann::json AskInstalledWorker(const nlohmann::json& request, const Placement& placement,
                                  std::string_view job);

}  // namespace nightbench
