#include "harness/measure/launch_files.h"

#include <unistd.h>

#include <algorithm>

#include "harness/builds/fingerprint.h"
#include "harness/builds/restore.h"
#include "harness/builds/substitutes.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

FileView ViewFor(const Launch& launch, const fs::path& cache, const Snapshots& snapshots) {
  if (!launch.restore) return {};
  const Case& of = launch.subject;
  std::vector<fs::path> needed = {cache, fs::current_path(), of.weights, of.inputs};
  if (of.model.starts_with('/')) needed.emplace_back(of.model);
  try {
    return ViewOfItsNight(*launch.restore, snapshots, needed);
  } catch (const CannotRestore& error) {
    throw CaseFailure(Status::kSkipped, MaskedFor(launch, error.what()), launch.role);
  }
}

// The old side's writes should take as long as the new side's, so they go to the same disk.
fs::path ScratchFolderFor(fs::path folder, const Snapshots& snapshots) {
  while (!FactsOf(folder) && folder.has_relative_path()) folder = folder.parent_path();
  const auto ours = FactsOf(folder);
  fs::path on_a_disk = "/var/tmp";
  for (const fs::path& place :
       {on_a_disk, fs::temp_directory_path(), fs::path("/dev/shm"), snapshots.folder()}) {
    const auto theirs = FactsOf(place / ".");
    if (theirs && ours && theirs->st_dev == ours->st_dev && access(place.c_str(), W_OK) == 0)
      return place;
  }
  return on_a_disk;
}

}  // namespace

LaunchFiles::LaunchFiles(const Launch& launch, const Snapshots& snapshots)
    : launch_(launch),
      // The Python worker would make its own, which a watch could take for a cache that it fills.
      cache_(launch.cache.empty() && launch.program.lists_modules ? scratch_.emplace_back().path()
                                                                  : launch.cache),
      view_(ViewFor(launch, cache_, snapshots)),
      recorder_(cache_, view_.empty() ? nullptr : launch.restore.get()),
      tokens_(launch.tokens_in_files) {
  for (ViewStep& step : view_) {
    if (step.action != ViewStep::Action::kCoverOnDisk) continue;
    step.source =
        fs::canonical(scratch_.emplace_back(ScratchFolderFor(step.path, snapshots)).path());
  }
  if (launch.watch && launch.program.snapshot && WatchProblem().empty())
    watch_.emplace([this](const PathCall& call) {
      recorder_.Note(call);
      tokens_.Note(call);
    });
}

WorkerSpec LaunchFiles::Spec() {
  WorkerSpec spec = SpecOf(launch_);
  if (!cache_.empty()) spec.environment["NIGHTBENCH_CACHE_DIR"] = cache_;
  spec.view = view_;
  spec.mask_log = [this](std::string_view text) { return Secrets(tokens_.All()).Masked(text); };
  spec.watch = watch_ ? &*watch_ : nullptr;
  return spec;
}

std::string LaunchFiles::Masked(std::string_view text) const {
  return Secrets(tokens_.All()).Masked(MaskedFor(launch_, text));
}

FileHashes LaunchFiles::Hash(const std::vector<fs::path>& mapped) const {
  FileHashes files;
  for (const fs::path& path : mapped) {
    if (recorder_.IsLeftOut(path)) continue;
    if (const auto hash = recorder_.HashOf(path)) files[path] = *hash;
  }
  return files;
}

Footprint LaunchFiles::Read(const FileHashes& mapped, const std::vector<std::string>& reported) {
  std::vector<fs::path> known;
  for (const auto& [path, hash] : mapped) known.emplace_back(path);
  // Paths lead elsewhere in a view than they do here.
  if (view_.empty()) {
    const Case& of = launch_.subject;
    known.insert(known.end(), reported.begin(), reported.end());
    Program named = launch_.program;
    named.environment.insert(launch_.inherited.begin(), launch_.inherited.end());
    std::ranges::copy(NamedFiles(named), std::back_inserter(known));
    known.insert(known.end(), {launch_.program.folder / fs::path(of.model), of.weights, of.inputs});
    if (watch_) recorder_.Note({.path = launch_.program.folder});
  }
  Footprint footprint = recorder_.Finish(known);
  footprint.tokens = tokens_.All();
  if (!watch_) footprint.paths.clear();
  // A command has ended, and only its watch can say what it loaded.
  const FileHashes& loaded = launch_.program.one_shot ? footprint.files : mapped;
  const bool can_tell = view_.empty() && (watch_ || !launch_.program.one_shot);
  if (const auto problem = can_tell ? FindSubstitute(launch_.program, loaded) : std::nullopt)
    throw CaseFailure(Status::kFailToRun, *problem, launch_.role);
  return footprint;
}

}  // namespace nightbench
