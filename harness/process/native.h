#pragma once

#include "harness/process/environment.h"
#include "harness/process/worker.h"

namespace nightbench {

// Starts the installed native worker for one request that needs no case. Throws HarnessError, which
// names the `job`, if no reply comes.
nlohmann::json AskInstalledWorker(const nlohmann::json& request, const Placement& placement,
                                  std::string_view job);

// "native" or "emulated": how oneDNN multiplies bf16 on this host, under these variables.
std::string Bf16OfOneDnn(const Environment& variables);

}  // namespace nightbench
