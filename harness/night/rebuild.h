#pragma once

#include <filesystem>

namespace nightbench {

struct Rebuilt {
  int nights = 0;
  int open_findings = 0;
  std::filesystem::path old_history;  // Where the file that was there now lies; empty if none was.
};

// Makes the history anew from the nights' own files, which hold everything but raw samples. The
// caller holds the folder's lock.
Rebuilt RebuildHistory(const std::filesystem::path& results);

}  // namespace nightbench
