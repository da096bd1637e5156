#pragma once

#include <optional>
#include <string>

#include "harness/config/planner.h"

namespace nightbench {

// A build as typed after `option`: current, a folder, a native worker or a Python, JSON or a .json
// file, NAME=VALUE or git:REVISION. Nothing if the text can only be the id of a night. It may have
// to build, so the host's lock must be free.
std::optional<BuildSpec> SpecFromArgument(const std::string& option, const std::string& text,
                                          const Config& config, const std::string& backend);

// The same or a night's id, for the case's backend.
Build BuildFromArgument(const std::string& option, const std::string& text, const Config& config,
                        const Planner& planner, const Case& subject);

}  // namespace nightbench
