#include "harness/records/build.h"

#include <fmt/format.h>

#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>

#include "harness/base/hash.h"
#include "harness/process/public_variables.h"
#include "harness/records/json.h"

namespace nightbench {

std::string FoundAt(const std::string& path, const PathState& state) {
  using Type = PathState::Type;
  if (state.type == Type::kSeen) return fmt::format("{} bytes", state.size);
  if (state.type == Type::kLink) return "a link to " + state.target;
  if (state.type != Type::kFolder || path.ends_with("/__pycache__")) return "";
  return state.listing_counts ? "a folder with entries " + state.target : "a folder";
}

void SplitOffSecrets(Program& program, const std::vector<std::string>& marked) {
  program.secrets = SecretsAmong(program.environment, marked);
  for (const auto& [name, value] : program.secrets) program.environment.erase(name);
}

Build MakeBuild(Program program, FileHashes files, std::map<std::string, std::string> versions,
                PathStates paths) {
  std::string found;
  for (const auto& [path, hash] : files) found += fmt::format("{} {}\n", path, hash);
  for (const auto& [path, state] : paths) {
    if (const std::string what = FoundAt(path, state); !what.empty())
      found += fmt::format("{} {}\n", path, what);
  }
  const std::string fingerprint = files.empty() ? "" : HashText(found);
  const nlohmann::json identity = {program.revision, program.command, program.folder,
                                   program.environment, fingerprint};
  return {.id = HashText(Dump(identity)),
          .program = std::move(program),
          .fingerprint = fingerprint,
          .files = std::move(files),
          .versions = std::move(versions),
          .paths = std::move(paths),
          .format = 2};
}

std::string RecordedPath(const Build& build, const std::string& path) {
  namespace fs = std::filesystem;
  constexpr int kMostLinks = 40;
  int links = 0;
  const std::function<fs::path(const fs::path&)> follow = [&](const fs::path& whole) {
    fs::path at;
    for (const fs::path& name : whole) {
      at = name == ".." ? at.parent_path() : name == "." ? at : at / name;
      const auto found = build.paths.find(at);
      const bool is_link =
          found != build.paths.end() && found->second.type == PathState::Type::kLink;
      if (is_link && ++links <= kMostLinks) at = follow(at.parent_path() / found->second.target);
    }
    return at;
  };
  return follow(path);
}

}  // namespace nightbench
