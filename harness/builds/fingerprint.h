#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/builds/file_hashes.h"
#include "harness/records/build.h"

namespace nightbench {

// Whether it is a program, a script or a library.
bool IsCode(const std::filesystem::path& file);

// Of those that exist, by their real paths.
FileHashes HashFiles(const std::vector<std::filesystem::path>& paths);

// Whether each file still has the contents that it had.
bool FilesIntact(const FileHashes& files);

// The executable and scripts that a program's command names, and the files that it lists.
std::vector<std::filesystem::path> NamedFiles(const Program& program);

// The entries of the program's LD_PRELOAD.
std::vector<std::filesystem::path> Preloads(const Program& program);

}  // namespace nightbench
