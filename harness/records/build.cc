#include "harness/records/build.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/base/hash.h"
#include "harness/base/text.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

using Table = std::map<std::string, std::string>;

void Compare(const std::string& prefix, const Table& before, const Table& after,
             std::vector<std::string>& lines) {
  Table both = before;
  both.insert(after.begin(), after.end());
  for (const auto& entry : both) {
    const auto value = [&](const Table& table) {
      const auto found = table.find(entry.first);
      return found == table.end() || found->second.empty() ? "(none)" : found->second;
    };
    if (value(before) == value(after)) continue;
    lines.push_back(
        fmt::format("{}{}: {} -> {}", prefix, entry.first, value(before), value(after)));
  }
}

Table Labels(const Program& program) {
  return {{"revision", program.revision},
          {"command", ShellJoin(program.command)},
          {"folder", program.folder}};
}

// The files whose contents the other build lacks, by a name that survives a move or a new version.
Table FilesNotIn(const Build& other, const Build& build) {
  std::set<std::string> shared;
  for (const auto& [path, hash] : other.files) shared.insert(hash);
  Table files;
  for (const auto& [path, hash] : build.files) {
    if (shared.contains(hash)) continue;
    std::string name = std::filesystem::path(path).filename();
    if (const size_t at = name.find(".so."); at != std::string::npos) name.resize(at + 3);
    if (name.ends_with(".py") && other.files.contains(path)) name = path;
    files[files.contains(name) ? path : name] =
        name == path ? hash : fmt::format("{} ({})", path, hash);
  }
  return files;
}

}  // namespace

Build MakeBuild(Program program, FileHashes files, Table versions) {
  std::set<std::string> contents;
  for (const auto& [path, hash] : files) contents.insert(hash);
  const std::string fingerprint =
      files.empty() ? "" : HashText(fmt::to_string(fmt::join(contents, "")));
  // Spelt out, so that a later release with more fields still gives a stored build its id.
  const nlohmann::json identity = {program.revision, program.command, program.folder,
                                   program.environment, fingerprint};
  return {HashText(Dump(identity)), std::move(program), fingerprint, std::move(files),
          std::move(versions)};
}

std::vector<std::string> Differences(const Build& old_build, const Build& new_build) {
  std::vector<std::string> lines;
  Compare("", Labels(old_build.program), Labels(new_build.program), lines);
  Compare("variable ", old_build.program.environment, new_build.program.environment, lines);
  if (old_build.files.empty() || new_build.files.empty()) return lines;
  Compare("version of ", old_build.versions, new_build.versions, lines);
  Compare("file ", FilesNotIn(new_build, old_build), FilesNotIn(old_build, new_build), lines);
  return lines;
}

}  // namespace nightbench
