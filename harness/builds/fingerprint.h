#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/records/build.h"

namespace nightbench {

// The hash of a file's contents, read again only when the file has changed; nothing if it is gone.
std::optional<std::string> CurrentHash(const std::filesystem::path& path);

// Of those that exist, by their real paths.
FileHashes HashFiles(const std::vector<std::filesystem::path>& paths);

// The same, less what was generated in a compile cache, whose path may be empty.
FileHashes HashOutside(const std::filesystem::path& cache,
                       const std::vector<std::filesystem::path>& paths);

// Whether every file of the build still has the contents that it had.
bool FilesIntact(const Build& build);

// The executable and scripts that a program's command names, and the files that it lists.
std::vector<std::filesystem::path> NamedFiles(const Program& program);

// Python leaves a compiled copy of each module that it imports under PYTHONPYCACHEPREFIX. This
// gives their sources, and so the imports of a worker that does not list them.
std::vector<std::filesystem::path> CompiledModules(const std::filesystem::path& prefix);

// The entries of the program's LD_PRELOAD.
std::vector<std::filesystem::path> Preloads(const Program& program);

}  // namespace nightbench
