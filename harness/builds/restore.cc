#include "harness/builds/restore.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "harness/base/text.h"
#include "harness/builds/file_hashes.h"
#include "harness/builds/footprint.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;
using Action = ViewStep::Action;
using Type = PathState::Type;

// Smaller files are copied, which is as quick as a mount and lets them have their old times.
constexpr long kLeastBytesToMount = 256 << 10;

std::string Child(const std::string& folder, std::string_view entry) {
  if (entry.ends_with('/')) entry.remove_suffix(1);
  return fmt::format("{}/{}", folder, entry);
}

fs::file_type TypeNow(const std::string& path) {
  std::error_code absent;
  return fs::symlink_status(path, absent).type();
}

// A folder in which anything differs is covered with an empty one, which is then filled again.
// The root is the empty path here.
class ViewPlanner {
 public:
  ViewPlanner(const Build& build, const Snapshots& snapshots, const std::vector<fs::path>& needed)
      : build_(build), snapshots_(snapshots) {
    for (const auto& [path, state] : build.paths)
      recorded_in_[path.substr(0, path.rfind('/'))].push_back(path);
    for (const fs::path& path : needed) {
      if (path.empty()) continue;
      std::error_code unreadable;
      for (fs::path at = fs::weakly_canonical(path, unreadable); at.has_relative_path();
           at = at.parent_path()) {
        needed_.insert(at);
      }
    }
    Visit("", {.type = Type::kFolder}, /*exists=*/true, /*in_covered=*/false);
  }

  FileView view;
  std::string first_change;  // The first path without which it would not be the old build.

 private:
  using Entries = std::optional<std::vector<std::string>>;

  Entries EntriesOf(const PathState& folder) const {
    const auto listing = folder.target.empty() ? std::nullopt : snapshots_.Find(folder.target);
    if (!listing) return std::nullopt;
    const std::string text = ReadFile(*listing);
    const std::vector<std::string_view> names = Split(text, '\0');
    return std::vector<std::string>(names.begin(), names.end() - 1);
  }

  std::string HashOf(const std::string& path, const PathState& state) const {
    return state.type == Type::kCache ? state.target : build_.files.at(path);
  }

  bool Differs(const std::string& path) const {
    const PathState& state = build_.paths.at(path);
    struct stat now{};
    const bool exists = lstat(path.c_str(), &now) == 0;
    switch (state.type) {
      case Type::kAbsent:
        return exists && !needed_.contains(path) && !S_ISSOCK(now.st_mode) &&
               !S_ISFIFO(now.st_mode);
      case Type::kFolder:
        return !exists || !S_ISDIR(now.st_mode);
      case Type::kLink:
        return !exists || !S_ISLNK(now.st_mode) || fs::read_symlink(path) != state.target;
      case Type::kSeen:
        // As make does, it may go by the file's age.
        return !exists || !S_ISREG(now.st_mode) || now.st_size != state.size ||
               ModifiedNs(now) != state.modified_ns;
      case Type::kCache:
        if (state.writable) return true;  // It gets a copy of its own.
        [[fallthrough]];
      case Type::kRead:
        // Python takes bytecode only for a source of the same age.
        return !exists || !S_ISREG(now.st_mode) || CurrentHash(path) != HashOf(path, state) ||
               (path.ends_with(".py") && ModifiedNs(now) != state.modified_ns);
      case Type::kWritten:
        break;
    }
    return false;
  }

  void Visit(const std::string& folder, const PathState& state, bool exists, bool in_covered) {
    const std::vector<std::string>& recorded = recorded_in_[folder];
    std::set<std::string> differing;
    for (const std::string& path : recorded) {
      if (!exists || Differs(path)) differing.insert(path);
    }
    // Python would otherwise write the bytecode of an old module among the user's files.
    const bool is_bytecode = in_covered && folder.ends_with("/__pycache__");
    const Entries entries = EntriesOf(state);
    const bool covers =
        !exists || is_bytecode || !differing.empty() || (entries && *entries != ListFolder(folder));
    if (covers && in_covered) view.push_back({Action::kFolder, folder});
    // What the new side writes goes to a disk, and takes a disk's time.
    if (covers && (state.writable || !in_covered))
      view.push_back({state.writable ? Action::kCoverOnDisk : Action::kCover, folder});
    if (in_covered && !covers) view.push_back({Action::kShow, folder});

    for (const std::string& path : recorded) {
      const PathState& child = build_.paths.at(path);
      const bool differs = differing.contains(path);
      if (child.type == Type::kFolder) {
        Visit(path, child, !differs, covers);
      } else if (covers) {
        Put(path, child, exists, differs);
      }
    }
    if (covers && !is_bytecode) ShowOthers(folder, entries, exists);
  }

  void Put(const std::string& path, const PathState& state, bool folder_exists, bool differs) {
    if (state.type == Type::kWritten) {
      if (folder_exists) PutOwn(path);
      return;
    }
    if (!differs) {
      if (TypeNow(path) != fs::file_type::not_found) view.push_back({Action::kShow, path});
      return;
    }
    if (state.type == Type::kRead || state.type == Type::kCache) return PutFile(path, state);
    if (first_change.empty() && folder_exists && state.type == Type::kLink) first_change = path;
    if (state.type == Type::kLink) view.push_back({Action::kLink, path, state.target});
    if (state.type == Type::kSeen)
      view.push_back({Action::kBlank, path, "", state.mode, state.size, state.modified_ns});
  }

  // A mounted file could not be replaced or removed, as a worker may do with its own.
  void PutOwn(const std::string& path) {
    struct stat now{};
    if (path.ends_with("/__pycache__")) return view.push_back({Action::kFolder, path});
    if (lstat(path.c_str(), &now) != 0 || !S_ISREG(now.st_mode) ||
        now.st_size >= kLeastBytesToMount)
      return view.push_back({Action::kShow, path});
    view.push_back({Action::kCopy, path, path, now.st_mode & ACCESSPERMS, 0, ModifiedNs(now)});
  }

  void PutFile(const std::string& path, const PathState& state) {
    const std::string hash = HashOf(path, state);
    const bool is_intact = CurrentHash(path) == hash;
    const auto source = is_intact ? fs::canonical(path) : snapshots_.Find(hash);
    if (state.type == Type::kRead && !is_intact) {
      if (!source) throw CannotRestore(path + " has changed, and the snapshots have no copy of it");
      if (first_change.empty()) first_change = path;
    }
    if (!source) return;
    const bool mounts =
        state.size >= kLeastBytesToMount && !state.writable && !path.ends_with(".py");
    view.push_back({mounts ? Action::kShowReadOnly : Action::kCopy, path, *source, state.mode, 0,
                    state.modified_ns});
  }

  // The entries that the build never used, though it may have listed them.
  void ShowOthers(const std::string& folder, const Entries& entries, bool exists) {
    std::map<std::string, bool> is_folder;
    if (exists) {
      for (const std::string& entry : ListFolder(folder + "/")) {
        if (!entries) is_folder[Child(folder, entry)] = entry.ends_with('/');
      }
      for (const std::string& path : needed_) {
        if (path.substr(0, path.rfind('/')) == folder) is_folder[path] = true;
      }
    }
    for (const std::string& entry : entries.value_or(std::vector<std::string>()))
      is_folder[Child(folder, entry)] = entry.ends_with('/');
    for (const auto& [path, was_folder] : is_folder) {
      if (build_.paths.contains(path)) continue;
      const bool is_there = exists && TypeNow(path) != fs::file_type::not_found;
      const Action stand_in = was_folder ? Action::kFolder : Action::kBlank;
      const bool shows = is_there && !path.ends_with("/__pycache__");
      view.push_back({shows ? Action::kShow : stand_in, path, "", S_IRUSR});
    }
  }

  const Build& build_;
  const Snapshots& snapshots_;
  std::map<std::string, std::vector<std::string>> recorded_in_;  // By folder.
  std::set<std::string> needed_;
};

}  // namespace

FileView ViewOfItsNight(const Build& build, const Snapshots& snapshots,
                        const std::vector<fs::path>& needed) {
  for (const auto& [path, hash] : build.files) {
    if (!build.paths.contains(path) && CurrentHash(path) != hash)
      throw CannotRestore(path + " has changed, and the build has no snapshot");
  }
  ViewPlanner planner(build, snapshots, needed);
  if (planner.view.empty() || ViewProblem().empty()) return std::move(planner.view);
  // New files alone may do no harm. If the build reads one, that shows.
  if (planner.first_change.empty()) return {};
  throw CannotRestore(
      fmt::format("{} has changed, and running on the old copy needs user namespaces ({}); see "
                  "`nightbench doctor`",
                  planner.first_change, ViewProblem()));
}

}  // namespace nightbench
