#include "harness/base/error.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <cerrno>
#include <cstring>

namespace nightbench {

ExitStatus ExitStatusOf(const std::exception& error) {
  const auto* ours = dynamic_cast<const Error*>(&error);
  return ours != nullptr ? ours->status() : ExitStatus::kUnfinished;
}

int RunAndLogErrors(const std::function<ExitStatus()>& work) {
  try {
    return static_cast<int>(work());
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
    return static_cast<int>(ExitStatusOf(error));
  }
}

void ThrowErrno(std::string_view action) {
  throw HarnessError(fmt::format("cannot {}: {}", action, std::strerror(errno)));
}

}  // namespace nightbench
