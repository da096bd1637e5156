#include "harness/measure/launch_files.h"

#include <algorithm>

#include "harness/builds/fingerprint.h"
#include "harness/builds/restore.h"
#include "harness/builds/substitutes.h"
#include "harness/process/secrets.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

FileView ViewFor(const Launch& launch, const Snapshots& snapshots) {
  if (!launch.restore) return {};
  const Case& of = launch.subject;
  std::vector<fs::path> needed = {launch.cache, fs::current_path(), of.weights, of.inputs};
  if (of.model.starts_with('/')) needed.emplace_back(of.model);
  try {
    return ViewOfItsNight(*launch.restore, snapshots, needed);
  } catch (const CannotRestore& error) {
    throw CaseFailure(Status::kSkipped, error.what(), launch.role);
  }
}

constexpr size_t kShortestSecretInPaths = 12;

// Paths go into the history. A file whose path is masked still counts as a change, but cannot be
// restored. A short secret, such as "postgres", is in a path only by chance.
void MaskPaths(Environment variables, Footprint& footprint) {
  std::erase_if(variables, [](const auto& variable) {
    return variable.second.size() < kShortestSecretInPaths;
  });
  if (variables.empty()) return;
  const Secrets secrets(variables);
  const auto tells = [&](const std::string& text) { return secrets.Masked(text) != text; };
  for (const auto& [path, hash] : std::exchange(footprint.files, {}))
    footprint.files[secrets.Masked(path)] = hash;
  std::erase_if(footprint.paths,
                [&](const auto& path) { return tells(path.first) || tells(path.second.target); });
}

}  // namespace

LaunchFiles::LaunchFiles(const Launch& launch, const Snapshots& snapshots)
    : launch_(launch),
      view_(ViewFor(launch, snapshots)),
      recorder_(launch.cache, view_.empty() ? nullptr : launch.restore.get()) {
  for (ViewStep& step : view_) {
    if (step.action != ViewStep::Action::kCoverOnDisk) continue;
    // Unlike /tmp, it is never in memory.
    step.source = fs::canonical(scratch_.emplace_back("/var/tmp").path());
  }
  if (launch.watch && launch.program.snapshot && WatchProblem().empty())
    watch_.emplace([this](const PathCall& call) { recorder_.Note(call); });
}

WorkerSpec LaunchFiles::Spec() {
  WorkerSpec spec = SpecOf(launch_);
  spec.view = view_;
  spec.watch = watch_ ? &*watch_ : nullptr;
  return spec;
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
  if (!watch_) footprint.paths.clear();
  // A command has ended, and only its watch can say what it loaded.
  const FileHashes& loaded = launch_.program.one_shot ? footprint.files : mapped;
  const bool can_tell = view_.empty() && (watch_ || !launch_.program.one_shot);
  if (const auto problem = can_tell ? FindSubstitute(launch_.program, loaded) : std::nullopt)
    throw CaseFailure(Status::kFailToRun, *problem, launch_.role);
  MaskPaths(launch_.program.secrets, footprint);
  return footprint;
}

}  // namespace nightbench
