#pragma once

#include <filesystem>
#include <stdexcept>
#include <vector>

#include "harness/builds/snapshots.h"
#include "harness/process/file_view.h"

namespace nightbench {

// Says which file has changed, and why the old one cannot take its place.
struct CannotRestore : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The view in which a build finds what it found on its night: its old files and links, folders that
// list as they did, and nothing where there was nothing. Paths that it never used stay as they are
// now, and so do the `needed` ones. It is empty if nothing differs. Throws CannotRestore.
FileView ViewOfItsNight(const Build& build, const Snapshots& snapshots,
                        const std::vector<std::filesystem::path>& needed);

}  // namespace nightbench
