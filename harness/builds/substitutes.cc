#include "harness/builds/substitutes.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "harness/base/text.h"
#include "harness/builds/elf.h"
#include "harness/builds/fingerprint.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> LibraryFolders(const Environment& environment) {
  const auto found = environment.find("LD_LIBRARY_PATH");
  if (found == environment.end()) return {};
  const std::vector<std::string_view> folders = Split(found->second, ':');
  return {folders.begin(), folders.end()};
}

bool IsMapped(const fs::path& file, const FileHashes& mapped) {
  return mapped.contains(fs::weakly_canonical(file));
}

bool Preloaded(const fs::path& preload, const Program& program, const FileHashes& mapped) {
  if (preload.native().starts_with('$')) return true;  // Only the loader can expand it.
  if (preload.has_parent_path()) return IsMapped(program.folder / preload, mapped);
  std::vector<fs::path> folders = LibraryFolders(program.environment);
  folders.push_back(fs::path(program.command.front()).parent_path() /
                    "lib");  // An archived copy's.
  for (const auto& [path, hash] : mapped) folders.push_back(fs::path(path).parent_path());
  return std::ranges::any_of(
      folders, [&](const fs::path& folder) { return IsMapped(folder / preload, mapped); });
}

}  // namespace

std::optional<std::string> FindSubstitute(const Program& program, const FileHashes& mapped) {
  std::set<std::string> preloaded;
  for (const fs::path& preload : Preloads(program)) {
    if (!Preloaded(preload, program, mapped)) {
      return fmt::format("LD_PRELOAD names {}, which did not load", preload.string());
    }
    preloaded.insert(CurrentHash(preload).value_or(""));
  }

  // A shell's own path is full of folders that were never meant for this, so of those only a
  // oneDNN counts.
  const std::vector<fs::path> folders = LibraryFolders(program.environment);
  const bool inherited = folders == LibraryFolders(CurrentEnvironment());
  for (const auto& [path, hash] : mapped) {
    const std::string name = fs::path(path).filename();
    if (folders.empty() || preloaded.contains(hash) || name.find(".so") == std::string::npos ||
        (inherited && !name.starts_with("libdnnl"))) {
      continue;
    }
    const std::string soname = ReadElfNames(path).soname;
    for (const fs::path& folder : folders) {
      const auto offered = CurrentHash(folder / soname);
      if (!offered) continue;
      if (offered == hash || IsMapped(folder / soname, mapped)) break;
      return fmt::format("LD_LIBRARY_PATH offers {}, but {} loaded; name it in LD_PRELOAD instead",
                         (folder / soname).string(), path);
    }
  }
  return std::nullopt;
}

}  // namespace nightbench
