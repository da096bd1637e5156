#include "harness/records/differences.h"

#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "harness/base/text.h"
#include "harness/process/public_variables.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;
using Table = std::map<std::string, std::string>;

constexpr std::string_view kManyFiles = "files in ";
constexpr std::string_view kVariable = "variable ";
const std::string kPrivateValue = "(private)";
const std::string kAnotherPrivateValue = "(private, changed)";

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

struct Variable {
  bool is_public = false;
  std::optional<std::string> value;
  std::string label;
};

std::map<std::string, Variable> VariablesOf(const Build& build) {
  std::map<std::string, Variable> variables;
  for (const auto& [name, value] : build.program.environment)
    variables[name] = {build.format > 1 || IsHarmless(name, value), value, ""};
  for (const auto& [name, label] : build.program.secret_labels) variables[name].label = label;
  if (build.whole) {
    for (const auto& [name, value] : build.whole->program.secrets) variables[name].value = value;
  }
  return variables;
}

void CompareVariables(const Build& old_build, const Build& new_build,
                      std::vector<std::string>& lines) {
  const auto before = VariablesOf(old_build), after = VariablesOf(new_build);
  const auto shown = [](const Variable& of) { return of.is_public ? *of.value : kPrivateValue; };
  Table old_values, new_values;
  for (const auto& [name, variable] : before) old_values[name] = shown(variable);
  for (const auto& [name, now] : after) {
    if (!before.contains(name)) {
      new_values[name] = shown(now);
      continue;
    }
    const Variable& then = before.at(name);
    const bool differs = then.value && now.value
                             ? then.value != now.value
                             : !then.label.empty() && !now.label.empty() && then.label != now.label;
    const bool are_private = !then.is_public && !now.is_public;
    new_values[name] = !differs ? shown(then) : are_private ? kAnotherPrivateValue : shown(now);
  }
  Compare(std::string(kVariable), old_values, new_values, lines);
}

// Each file's hash or, if the worker only looked at it, its size.
Table Contents(const Build& build) {
  Table contents = build.files;
  for (const auto& [path, state] : build.paths) {
    if (state.type == PathState::Type::kSeen) contents[path] = FoundAt(path, state);
  }
  return contents;
}

// The Python package that a file belongs to, or else its folder.
std::string GroupOf(const std::string& path) {
  constexpr std::string_view kPackages = "-packages/";
  const size_t at = path.rfind(kPackages);
  if (at == std::string::npos) return fs::path(path).parent_path();
  const std::string rest = path.substr(at + kPackages.size());
  return "the package " + rest.substr(0, rest.find_first_of("/-."));
}

// By group, the files that the other build lacks, under a name that survives a move or a new
// version.
std::map<std::string, Table> FilesNotIn(const Table& other, const Table& own) {
  std::set<std::pair<fs::path, std::string>> moved;
  for (const auto& [path, content] : other) moved.emplace(fs::path(path).filename(), content);
  std::map<std::string, Table> groups;
  for (const auto& [path, content] : own) {
    std::string name = fs::path(path).filename();
    const auto same_path = other.find(path);
    if (same_path != other.end() ? same_path->second == content : moved.contains({name, content}))
      continue;
    if (const size_t at = name.find(".so."); at != std::string::npos) name.resize(at + 3);
    Table& files = groups[GroupOf(path)];
    if (files.contains(name) || (same_path != other.end() && !name.ends_with(".so"))) name = path;
    files[name] = name == path ? content : fmt::format("{} ({})", path, content);
  }
  return groups;
}

void CompareFiles(const Table& old_contents, const Table& new_contents,
                  std::vector<std::string>& lines) {
  constexpr size_t kMostNamed = 4;
  auto before = FilesNotIn(new_contents, old_contents);
  auto after = FilesNotIn(old_contents, new_contents);
  for (const auto& [group, files] : before) after[group];
  Table old_named, new_named;
  std::vector<std::string> summaries;
  for (auto& [group, files] : after) {
    const size_t count = std::max(files.size(), before[group].size());
    if (count > kMostNamed) {
      summaries.push_back(fmt::format("{}{}: {} differ", kManyFiles, group, count));
      continue;
    }
    for (const auto& [named, own] : {std::pair(&old_named, &before[group]), {&new_named, &files}}) {
      for (const auto& [name, content] : *own)
        (*named)[named->contains(name) ? fmt::format("{} in {}", name, group) : name] = content;
    }
  }
  Compare("file ", old_named, new_named, lines);
  lines.insert(lines.end(), summaries.begin(), summaries.end());
}

std::string WithoutPrivateValues(const std::string& difference) {
  const size_t colon = difference.find(": "), arrow = difference.find(" -> ");
  if (!difference.starts_with(kVariable) || colon > arrow || arrow == difference.npos)
    return difference;
  const std::string name = difference.substr(kVariable.size(), colon - kVariable.size());
  const auto shown = [&](const std::string& value) {
    return value == "(none)" || IsHarmless(name, value) ? value : kPrivateValue;
  };
  const std::string then = shown(difference.substr(colon + 2, arrow - colon - 2));
  const std::string now = shown(difference.substr(arrow + 4));
  return fmt::format("{}{}: {} -> {}", kVariable, name, then,
                     then == now ? kAnotherPrivateValue : now);
}

}  // namespace

std::vector<std::string> Differences(const Build& old_build, const Build& new_build) {
  std::vector<std::string> lines;
  Compare("", Labels(old_build.program), Labels(new_build.program), lines);
  CompareVariables(old_build, new_build, lines);
  if (old_build.files.empty() || new_build.files.empty()) return lines;
  Compare("version of ", old_build.versions, new_build.versions, lines);
  const size_t before_files = lines.size();
  CompareFiles(Contents(old_build), Contents(new_build), lines);
  // Links and folders mostly change along with the files behind them.
  if (lines.size() > before_files) return lines;
  for (const auto& [path, state] : new_build.paths) {
    if (const auto old_state = old_build.paths.find(path); old_state != old_build.paths.end())
      Compare("", {{path, FoundAt(path, old_state->second)}}, {{path, FoundAt(path, state)}},
              lines);
  }
  return lines;
}

void HidePrivateValues(nlohmann::json& record) {
  if (!record.is_structured()) return;
  for (const auto& [key, entry] : record.items()) {
    HidePrivateValues(entry);
    if (key != "differences") continue;
    for (nlohmann::json& line : entry) {
      if (line.is_string()) line = WithoutPrivateValues(line);
    }
  }
}

std::set<std::string> Causes(const std::vector<std::string>& differences) {
  std::set<std::string> causes;
  for (const std::string& line : differences) {
    // A remark, such as that the row could not be profiled.
    if (line.starts_with('(')) continue;
    causes.insert(line.starts_with(kManyFiles) ? line.substr(0, line.rfind(':')) : line);
  }
  return causes;
}

}  // namespace nightbench
