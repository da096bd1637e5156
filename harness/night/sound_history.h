#pragma once

#include <filesystem>
#include <set>

#include "harness/history/history.h"

// A history that is missing, empty, damaged or older than the folder's nights would make a night
// overwrite reports and forget open findings. The functions here throw for such a one, and
// change nothing.
namespace nightbench {

// Its text says how to rebuild the history.
struct UnsoundHistory : HarnessError {
  using HarnessError::HarnessError;
};

// For reading. It is empty if the folder has had no night.
History HistoryIn(const std::filesystem::path& results);

// Before anything is written. It reads the whole file.
void RequireSoundHistory(const std::filesystem::path& results);

// The ids of the nights that have their files in the folder.
std::set<std::string> PublishedNights(const std::filesystem::path& results);

}  // namespace nightbench
