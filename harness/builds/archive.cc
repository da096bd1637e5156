#include "harness/builds/archive.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/builds/elf.h"
#include "harness/builds/fingerprint.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

// The results folder may be one that the user keeps other things in, even under these folders.
bool HoldsOnlyLinks(const fs::path& folder) {
  return fs::is_directory(folder) && std::ranges::all_of(fs::recursive_directory_iterator(folder),
                                                         [](const fs::directory_entry& entry) {
                                                           return entry.is_symlink() ||
                                                                  entry.is_directory();
                                                         });
}

FileHashes CodeOf(const Build& build) {
  const auto executable = CurrentHash(NamedFiles(build.program).front());
  FileHashes code = build.files;
  std::erase_if(code,
                [&](const auto& file) { return file.second != executable && !IsElf(file.first); });
  return code;
}

// The hash of the file behind each name in a build's folder.
std::map<fs::path, std::string> Links(const Build& build) {
  const fs::path executable = NamedFiles(build.program).front();
  const auto executable_hash = CurrentHash(executable);
  std::map<fs::path, std::string> links;
  for (const auto& [path, hash] : CodeOf(build)) {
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

void Archive::Store(const Build& build) const {
  if (!build.program.archivable || build.fingerprint.empty()) return;
  for (const auto& [path, hash] : CodeOf(build)) {
    if (!objects().Find(hash)) objects().Add(path, hash);
  }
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

void Archive::Remove(const std::set<std::string>& ids) const {
  std::error_code absent;
  for (const std::string& id : RecordIds()) {
    if (ids.contains(id)) fs::remove(RecordOf(id));
  }
  std::set<fs::path> freed, used;
  for (const fs::path& home : fs::directory_iterator(folder_, absent)) {
    if (!IsNamedByHash(home) || !fs::is_directory(home)) continue;
    const bool goes = ids.contains(home.stem()) && HoldsOnlyLinks(home);
    for (const auto& link : fs::recursive_directory_iterator(home, absent)) {
      if (link.is_symlink()) (goes ? freed : used).insert(fs::read_symlink(link).filename());
    }
    if (goes) fs::remove_all(home);
  }
  for (const fs::path& hash : freed) {
    if (!used.contains(hash)) fs::remove(folder_ / "objects" / hash);
  }
}

bool Archive::HasBuilds() const {
  std::error_code absent;
  return std::ranges::any_of(fs::directory_iterator(folder_, absent), [](const fs::path& home) {
    return IsNamedByHash(home) && fs::is_symlink(home / "worker");
  });
}

void Archive::StoreRecord(const Build& build) const {
  WriteFileAtomically(RecordOf(build.id), Dump(build));
}

std::set<std::string> Archive::RecordIds() const {
  std::set<std::string> ids;
  std::error_code absent;
  for (const fs::path& record : fs::directory_iterator(folder_ / "records", absent)) {
    if (IsNamedByHash(record)) ids.insert(record.filename());
  }
  return ids;
}

std::optional<Build> Archive::FindRecord(const std::string& id) const {
  const auto record =
      nlohmann::json::parse(ReadKernelFile(RecordOf(id)), nullptr, /*allow_exceptions=*/false);
  return record.contains("program") ? std::optional(record.get<Build>()) : std::nullopt;
}

}  // namespace nightbench
