#include "harness/builds/footprint.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "harness/base/hash.h"
#include "harness/base/text.h"
#include "harness/builds/elf.h"
#include "harness/builds/file_hashes.h"
#include "harness/process/procfs.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;
using Type = PathState::Type;
using Use = PathCall::Use;

bool IsWithin(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

// /run holds the state of the running system, and of its services.
bool IsTheSystems(std::string_view path) {
  return IsWithin(path, "/proc") || IsWithin(path, "/sys") || IsWithin(path, "/run") ||
         (path.starts_with("/dev/") && !IsWithin(path, "/dev/shm"));
}

// The kernel opens a program's loader, or a script's interpreter, without a system call.
std::string InterpreterOf(const std::string& program) {
  std::array<char, 256> line = {};
  std::ifstream(program).getline(line.data(), line.size());
  const std::string_view text = line.data();
  if (!text.starts_with("#!")) return ReadElfNames(program).interpreter;
  const std::vector<std::string_view> words = Words(text.substr(2));
  return words.empty() ? "" : std::string(words.front());
}

}  // namespace

std::optional<struct stat> FactsOf(const std::string& path) {
  struct stat facts{};
  return lstat(path.c_str(), &facts) == 0 ? std::optional(facts) : std::nullopt;
}

long ModifiedNs(const struct stat& facts) {
  return facts.st_mtim.tv_sec * 1'000'000'000 + facts.st_mtim.tv_nsec;
}

std::vector<std::string> ListFolder(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const bool is_folder = !entry->is_symlink(error) && entry->is_directory(error);
    names.push_back(entry->path().filename().string() + (is_folder ? "/" : ""));
  }
  std::ranges::sort(names);
  return names;
}

std::string ListingText(const std::vector<std::string>& entries) {
  std::string text;
  for (const std::string& entry : entries) text.append(entry).push_back('\0');
  return text;
}

std::optional<std::string> SourceOfBytecode(const std::string& path) {
  constexpr std::string_view kFolder = "/__pycache__/";
  const size_t at = path.rfind(kFolder);
  if (at == std::string::npos || !path.ends_with(".pyc")) return std::nullopt;
  const std::string name = path.substr(at + kFolder.size());
  return fmt::format("{}/{}.py", path.substr(0, at), name.substr(0, name.find('.')));
}

void AddColdStart(Footprint cold, Footprint& footprint) {
  for (const auto& [path, state] : cold.paths) {
    PathState& merged = footprint.paths.try_emplace(path, state).first->second;
    if (state.type == Type::kRead && merged.type == Type::kSeen) merged = state;
    if (!merged.entries && state.entries) merged = state;
    if (merged.type != Type::kRead) cold.files.erase(path);
  }
  footprint.files.merge(cold.files);
  footprint.changed_at.merge(cold.changed_at);
}

FootprintRecorder::FootprintRecorder(const fs::path& cache, const Build* restored)
    : cache_(cache.empty() ? "" : fs::canonical(cache)), restored_(restored) {}

bool FootprintRecorder::IsLeftOut(const std::string& path) const {
  return IsTheSystems(path) || (!cache_.empty() && IsWithin(path, cache_));
}

std::optional<std::string> FootprintRecorder::HashOf(const std::string& path) const {
  if (restored_ != nullptr && restored_->files.contains(path)) return restored_->files.at(path);
  return CurrentHash(path);
}

FootprintRecorder::Sighting& FootprintRecorder::See(const std::string& root,
                                                    const std::string& path) {
  const auto [entry, is_new] = sightings_.try_emplace(path);
  Sighting& sighting = entry->second;
  if (!is_new) return sighting;
  sighting.first = FactsOf(root + path);
  std::error_code gone;
  if (sighting.first && S_ISLNK(sighting.first->st_mode))
    sighting.link_target = fs::read_symlink(root + path, gone);
  return sighting;
}

// Sees every step on the way. Gives nothing for a path that is left out, or whose folder is absent.
std::optional<std::string> FootprintRecorder::Resolve(const std::string& root,
                                                      const PathCall& call) {
  constexpr int kMostLinks = 40;
  std::vector<std::string_view> left;
  const auto push = [&](std::string_view path) {
    std::vector<std::string_view> names = Split(path, '/');
    std::erase_if(names, [](std::string_view name) { return name.empty() || name == "."; });
    left.insert(left.end(), names.rbegin(), names.rend());
  };
  push(call.path);
  std::string at;
  for (int links = 0; !left.empty();) {
    const std::string_view name = left.back();
    left.pop_back();
    if (name == "..") {
      at.resize(at.empty() ? 0 : at.rfind('/'));
      continue;
    }
    std::string next = fmt::format("{}/{}", at, name);
    if (IsLeftOut(next)) return std::nullopt;
    const Sighting& sighting = See(root, next);
    if (!sighting.link_target.empty() && (call.follows_link || !left.empty())) {
      if (++links > kMostLinks) return std::nullopt;
      if (sighting.link_target.starts_with('/')) at.clear();
      push(sighting.link_target);
      continue;
    }
    if (!left.empty() && !(sighting.first && S_ISDIR(sighting.first->st_mode))) return std::nullopt;
    at = std::move(next);
  }
  return at.empty() ? std::nullopt : std::optional(at);
}

void FootprintRecorder::Record(const std::string& root, const PathCall& call) {
  const std::string key =
      fmt::format("{}{:d}{}", static_cast<int>(call.use), call.follows_link, call.path);
  const auto path = calls_.insert(key).second ? Resolve(root, call) : std::nullopt;
  if (!path) return;
  Sighting& sighting = sightings_.at(*path);
  const bool reads = call.use != Use::kLook && call.use != Use::kWrite;
  sighting.is_read |= reads;
  sighting.is_written |= call.use == Use::kWrite;
  sighting.may_be_written |= call.use == Use::kWrite || call.use == Use::kReadWrite;
  sighting.was_sought |= !sighting.may_be_written;
  if (!reads || !sighting.first) return;
  if (S_ISDIR(sighting.first->st_mode) && !sighting.entries)
    sighting.entries = ListFolder(root + *path);
  if (!S_ISREG(sighting.first->st_mode)) return;
  if (const auto source = SourceOfBytecode(*path)) Record(root, {call.thread, *source, Use::kRead});
  if (call.use != Use::kExecute) return;
  if (const std::string interpreter = InterpreterOf(root + *path); interpreter.starts_with('/'))
    Record(root, {call.thread, interpreter, Use::kExecute});
}

void FootprintRecorder::Note(const PathCall& call) {
  const std::scoped_lock lock(mutex_);
  Record(restored_ != nullptr ? (ProcessFolder(call.thread) / "root").string() : "", call);
}

bool FootprintRecorder::IsItsOwn(const std::string& path, const Sighting& sighting) const {
  if (!sighting.may_be_written) return false;
  if (!sighting.first) return true;
  if (S_ISDIR(sighting.first->st_mode)) return false;
  if (sighting.is_written || restored_ != nullptr) return true;
  const auto now = FactsOf(path);
  return !now || ModifiedNs(*now) != ModifiedNs(*sighting.first) ||
         now->st_size != sighting.first->st_size;
}

// What it only writes, such as a log, is of no account. What it also reads back is kept as a cache,
// so that neither side of a pair runs on what the other has made.
void FootprintRecorder::AddOwn(const std::string& path, const Sighting& sighting,
                               Footprint& footprint) const {
  constexpr long kLargestKept = 256 << 20;
  const auto folder = footprint.paths.find(path.substr(0, path.rfind('/')));
  if (folder != footprint.paths.end()) folder->second.writable = true;
  const auto now = FactsOf(path);
  if (!now) return;
  PathState& state = footprint.paths[path] = {Type::kWritten};
  footprint.filled_a_cache |= sighting.was_sought || S_ISDIR(now->st_mode);
  if (restored_ != nullptr || !(sighting.was_sought || sighting.is_read) || !S_ISREG(now->st_mode))
    return;
  state = {.type = Type::kCache,
           .target = now->st_size <= kLargestKept ? CurrentHash(path).value_or("") : "",
           .size = now->st_size,
           .modified_ns = ModifiedNs(*now),
           .mode = now->st_mode & ACCESSPERMS,
           .writable = true};
}

void FootprintRecorder::Add(const std::string& path, const Sighting& sighting,
                            Footprint& footprint) const {
  if (IsItsOwn(path, sighting)) return AddOwn(path, sighting, footprint);
  if (!sighting.first) {
    // It may have waited for another process to make the file, and must not wait for ever next
    // time.
    footprint.paths[path].type = FactsOf(path) ? Type::kWritten : Type::kAbsent;
    return;
  }
  const struct stat& facts = *sighting.first;
  if (S_ISDIR(facts.st_mode)) {
    const std::string listing = sighting.entries ? HashText(ListingText(*sighting.entries)) : "";
    footprint.paths[path] = {.type = Type::kFolder, .target = listing, .entries = sighting.entries};
  }
  if (S_ISLNK(facts.st_mode)) footprint.paths[path] = {Type::kLink, sighting.link_target};
  if (!S_ISREG(facts.st_mode)) return;

  PathState state = {.type = Type::kSeen,
                     .size = facts.st_size,
                     .modified_ns = ModifiedNs(facts),
                     .mode = facts.st_mode & ACCESSPERMS,
                     .writable = sighting.may_be_written};
  const auto hash = sighting.is_read ? HashOf(path) : std::nullopt;
  if (SourceOfBytecode(path) || path == "/etc/ld.so.cache") {
    if (!hash) return;
    state.type = Type::kCache;
    state.target = *hash;
  } else if (hash) {
    state.type = Type::kRead;
    footprint.files[path] = *hash;
    footprint.changed_at[path] = facts.st_ctim.tv_sec;
    if (path.ends_with(".py") || path.find(".so") != std::string::npos)
      footprint.code[path] = *hash;
  } else if (sighting.is_read && restored_ == nullptr && !FactsOf(path)) {
    return;  // It has been removed since, so it was a temporary file.
  }
  footprint.paths[path] = std::move(state);
}

Footprint FootprintRecorder::Finish(const std::vector<fs::path>& known) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> real_paths;
  for (const fs::path& file : known) {
    const auto path = file.is_absolute() ? Resolve("", {.path = file}) : std::nullopt;
    if (!path) continue;
    sightings_.at(*path).is_read = true;
    real_paths.push_back(*path);
  }
  Footprint footprint;
  for (const auto& [path, sighting] : sightings_) Add(path, sighting, footprint);
  for (auto& [path, state] : footprint.paths) {
    // Python lists each folder that it imports from, and only the modules that it then reads
    // matter.
    const auto is_python = [](const std::string& entry) {
      return entry.ends_with(".py") || entry.ends_with("-info/");
    };
    state.listing_counts = state.entries && !state.writable && !path.ends_with("/__pycache__") &&
                           std::ranges::none_of(*state.entries, is_python);
  }
  for (const std::string& path : real_paths) {
    if (footprint.files.contains(path)) footprint.code[path] = footprint.files[path];
  }
  return footprint;
}

}  // namespace nightbench
