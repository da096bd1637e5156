#include "harness/builds/conceal.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "harness/builds/file_hashes.h"
#include "harness/builds/fingerprint.h"
#include "harness/builds/footprint.h"
#include "harness/process/secrets.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

constexpr size_t kShortestSecretInPaths = 12;  // One like "postgres" is in a path only by chance.

bool HasItsOldAge(const Build& build, const std::string& path) {
  const auto now = FactsOf(path);
  if (!now) return false;
  const auto then = build.paths.find(path);
  return then == build.paths.end()
             ? now->st_ctim.tv_sec < build.recorded
             : now->st_size == then->second.size && ModifiedNs(*now) == then->second.modified_ns;
}

}  // namespace

bool IsInstalledSoftware(const std::string& path) {
  return path.starts_with("/usr/") || path.find("-packages/") != path.npos ||
         path.find("/lib/python3") != path.npos;
}

bool IsGuessable(const std::string& path) {
  // A guess must be right in every other byte too, which is far harder for code than for settings.
  constexpr long kLongestCode = 256;
  const auto facts = IsInstalledSoftware(path) ? std::nullopt : FactsOf(path);
  return facts && facts->st_size > 0 && facts->st_size < kLongestGuessable &&
         !SourceOfBytecode(path) && (facts->st_size < kLongestCode || !IsCode(path));
}

Build Concealed(Build whole, const Labeller& label) {
  const Secrets secrets(whole.program.secrets, whole.program.folder, kShortestSecretInPaths);
  Build published = whole;
  bool has_labels = !whole.program.secrets.empty();
  const auto hash_of = [&](const std::string& path, const std::string& hash) {
    if (hash.empty() || !IsGuessable(path)) return hash;
    has_labels = true;
    return std::string(kLabelled) + label(hash);
  };
  published.files.clear();
  for (const auto& [path, hash] : whole.files)
    published.files[secrets.Masked(path)] = hash_of(path, hash);
  published.paths.clear();
  for (const auto& [path, state] : whole.paths) {
    PathState& shown = published.paths[secrets.Masked(path)] = state;
    if (state.type == PathState::Type::kCache) shown.target = hash_of(path, state.target);
    if (state.type == PathState::Type::kLink) shown.target = secrets.Masked(state.target);
  }
  for (const auto& [name, value] : whole.program.secrets)
    published.program.secret_labels[name] = label(fmt::format("{}={}", name, value));
  if (has_labels) {
    // A hash of all the files would check a guess at one of them just as well.
    whole.id = published.id = label(whole.id + Dump(published.program.secret_labels));
    if (!whole.fingerprint.empty()) published.fingerprint = label(whole.fingerprint);
  }
  whole.program.secret_labels = published.program.secret_labels;
  published.whole = std::make_shared<const Build>(std::move(whole));
  return published;
}

Build Reconstructed(Build published) {
  for (auto& [path, hash] : published.files) {
    if (hash.starts_with(kLabelled) && HasItsOldAge(published, path))
      hash = CurrentHash(path).value_or(hash);
  }
  published.program.secrets.clear();
  if (published.format == 1) SplitOffSecrets(published.program);
  return published;
}

}  // namespace nightbench
