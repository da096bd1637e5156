#include "harness/records/build.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/base/hash.h"
#include "harness/records/json.h"

namespace nightbench {

Build MakeBuild(Program program, FileHashes files, std::map<std::string, std::string> versions,
                PathStates paths) {
  std::multiset<std::string> contents;
  const auto add = [&](std::string_view path, const auto& content) {
    contents.insert(fmt::format("{} {}", path.substr(path.rfind('/') + 1), content));
  };
  for (const auto& [path, hash] : files) add(path, hash);
  for (const auto& [path, state] : paths) {
    if (state.type == PathState::Type::kSeen) add(path, state.size);
  }
  const std::string fingerprint =
      files.empty() ? "" : HashText(fmt::to_string(fmt::join(contents, "/")));
  const nlohmann::json identity = {program.revision,    program.command,       program.folder,
                                   program.environment, program.secret_labels, fingerprint};
  return {HashText(Dump(identity)), std::move(program),  fingerprint,
          std::move(files),         std::move(versions), std::move(paths)};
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
