#include "harness/builds/archive.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>

#include <algorithm>
#include "harness/base/error.h"
#include "harness/base/hash.h"
#include "harness/builds/elf.h"
#include "harness/builds/fingerprint.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

// Whatever is left under such a name by a crash goes with the next pruning.
fs::path DraftOf(const fs::path& path) {
  return fmt::format("{}.{:08x}", path.string(), std::random_device()());
}

// The results folder may be one that the user keeps other things in, even under these folders.
bool IsOurs(const fs::path& path) {
  const std::string hash = path.stem(), draft = path.extension();
  const auto is_hex = [](std::string_view text, size_t digits) {
    return text.size() == digits && text.find_first_not_of("0123456789abcdef") == text.npos;
  };
  return is_hex(hash, HashText("").size()) && (draft.empty() || is_hex(draft.substr(1), 8));
}

bool HoldsOnlyLinks(const fs::path& folder) {
  return fs::is_directory(folder) && std::ranges::all_of(fs::recursive_directory_iterator(folder),
                                                         [](const fs::directory_entry& entry) {
                                                           return entry.is_symlink() ||
                                                                  entry.is_directory();
                                                         });
}

// The hash of the file behind each name in a build's folder.
std::map<fs::path, std::string> Links(const Build& build) {
  const fs::path executable = NamedFiles(build.program).front();
  const auto executable_hash = CurrentHash(executable);
  std::map<fs::path, std::string> links;
  for (const auto& [path, hash] : build.files) {
    const std::string soname = ReadElfNames(path).soname;
    const fs::path name = (soname.empty() ? fs::path(path) : fs::path(soname)).filename();
    links[hash == executable_hash ? "worker" : "lib" / name] = hash;
  }
  if (const auto hash = CurrentHash(ReadElfNames(executable).interpreter)) links["loader"] = *hash;
  for (const fs::path& preload : Preloads(build.program)) {
    if (const auto hash = CurrentHash(preload)) links["lib" / preload.filename()] = *hash;
  }
  return links;
}

}  // namespace

void Archive::StoreObject(const fs::path& file, const std::string& hash) const {
  const fs::path object = folder_ / "objects" / hash;
  if (CurrentHash(object) == hash) return;
  const fs::path draft = DraftOf(object);
  std::error_code error;
  fs::copy_file(file, draft, error);
  if (error) {
    fs::remove(draft);
    throw HarnessError(fmt::format("cannot archive {} in {}: {}", file.string(), folder_.string(),
                                   error.message()));
  }
  fs::rename(draft, object);
}

void Archive::Store(const Build& build) const {
  if (!build.program.archivable) return;
  fs::create_directories(folder_ / "objects");
  for (const auto& [path, hash] : build.files) StoreObject(path, hash);
  if (fs::exists(folder_ / build.id)) return;

  const fs::path draft = DraftOf(folder_ / build.id);
  fs::create_directories(draft / "lib");
  for (const auto& [name, hash] : Links(build)) {
    fs::create_symlink(fs::path(name.has_parent_path() ? "../.." : "..") / "objects" / hash,
                       draft / name);
  }
  std::error_code stored_by_another;
  fs::rename(draft, folder_ / build.id, stored_by_another);
  fs::remove_all(draft);
}

std::optional<Program> Archive::Find(const Build& build) const {
  const fs::path home = folder_ / build.id;
  if (!fs::exists(home / "worker")) return std::nullopt;
  Program program = build.program;
  if (!program.folder.empty() && !fs::is_directory(program.folder)) program.folder = home;
  program.command.front() = home / "worker";
  if (!fs::exists(home / "loader")) return program;

  // An RPATH outranks any search path, so the loader is told to ignore each object's. The list's
  // first, empty name is the executable's.
  std::string objects;
  for (const auto& library : fs::directory_iterator(home / "lib")) {
    objects += ":" + library.path().string();
  }
  program.command.insert(program.command.begin(), {home / "loader", "--library-path", home / "lib",
                                                   "--inhibit-rpath", objects});
  std::vector<std::string> preloads;
  for (const fs::path& preload : Preloads(program)) preloads.push_back(preload.filename());
  if (!preloads.empty())
    program.environment["LD_PRELOAD"] = fmt::to_string(fmt::join(preloads, ":"));
  return program;
}

void Archive::KeepOnly(const std::set<std::string>& ids) const {
  if (!fs::exists(folder_ / "objects")) return;
  std::set<fs::path> used;
  for (const auto& home : fs::directory_iterator(folder_)) {
    if (!IsOurs(home)) continue;
    if (!ids.contains(home.path().filename())) {
      if (HoldsOnlyLinks(home)) fs::remove_all(home);
      continue;
    }
    for (const auto& link : fs::recursive_directory_iterator(home)) {
      if (link.is_symlink()) used.insert(fs::read_symlink(link).filename());
    }
  }
  for (const auto& object : fs::directory_iterator(folder_ / "objects")) {
    if (IsOurs(object) && !used.contains(object.path().filename())) fs::remove(object);
  }
}

}  // namespace nightbench
