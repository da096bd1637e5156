#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>

#include "harness/history/history.h"
#include "harness/records/outcome.h"

// What the templates show, with every figure formatted. It is no public format.
namespace nightbench {

// `results` goes into repro lines.
nlohmann::json ViewOf(const Outcome& outcome, const History& history,
                      const std::filesystem::path& results = {});

nlohmann::json IndexOf(const History& history);

}  // namespace nightbench
