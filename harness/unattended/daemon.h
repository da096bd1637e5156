#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace nightbench {

// Runs each config's suite on its schedule, one night at a time, until SIGTERM or SIGINT. SIGHUP
// reads the configs again. `results` replaces each config's folder. Returns the nights started.
int RunDaemon(const std::vector<std::string>& config_files,
              const std::optional<std::filesystem::path>& results);

}  // namespace nightbench
