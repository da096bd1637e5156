#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "harness/history/history.h"
#include "harness/records/outcome.h"

namespace nightbench {

// What a format may draw on.
struct Publication {
  const Outcome& outcome;
  const History& history;
  const std::filesystem::path& results;
};

using ReportFiles = std::map<std::string, std::string>;  // Contents, by path in the night's folder.

// The files of every format.
ReportFiles FilesOf(const Publication& night);

}  // namespace nightbench
