#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "harness/process/secrets.h"

namespace nightbench {

// A line from a worker: an object with a boolean "ok", with the secrets in its texts masked. Throws
// std::invalid_argument, whose text follows the words "the worker".
nlohmann::json ParseReply(std::string_view line, const Secrets& secrets);

}  // namespace nightbench
