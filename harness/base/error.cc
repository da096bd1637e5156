#include "harness/base/error.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>

namespace nightbench {

void ThrowErrno(std::string_view action) {
  throw HarnessError(fmt::format("cannot {}: {}", action, std::strerror(errno)));
}

}  // namespace nightbench
