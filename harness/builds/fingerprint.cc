#include "harness/builds/fingerprint.h"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <span>

#include "harness/base/text.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

fs::path FindExecutable(const Program& program) {
  const fs::path name = program.command.at(0);
  if (name.has_parent_path()) return program.folder / name;
  Environment environment = program.environment;
  environment.merge(BasicEnvironment());
  for (std::string_view folder : Split(environment["PATH"], ':')) {
    if (IsCode(folder / name)) return folder / name;
  }
  return {};
}

}  // namespace

bool IsCode(const fs::path& file) {
  static const std::set<fs::path> kExtensions = {".py", ".pyz", ".sh", ".bash", ".pl", ".rb",
                                                 ".js", ".lua", ".jl", ".jar",  ".so"};
  std::error_code not_a_path;
  return fs::is_regular_file(file, not_a_path) &&
         (kExtensions.contains(file.extension()) || access(file.c_str(), X_OK) == 0);
}

FileHashes HashFiles(const std::vector<fs::path>& paths) {
  FileHashes files;
  for (const fs::path& path : paths) {
    std::error_code nameless;
    const fs::path real = fs::canonical(path, nameless);
    if (const auto hash = CurrentHash(real)) files[real] = *hash;
  }
  return files;
}

bool FilesIntact(const FileHashes& files) {
  return std::ranges::all_of(
      files, [](const auto& file) { return CurrentHash(file.first) == file.second; });
}

std::vector<fs::path> NamedFiles(const Program& program) {
  std::vector<fs::path> files = {FindExecutable(program)};
  for (const std::string& word : std::span(program.command).subspan(1)) {
    const fs::path file = fs::path(program.folder) / word;
    // Other arguments may name what the worker writes, such as a log.
    if (IsCode(file)) files.push_back(file);
  }
  for (const std::string& watched : program.watched) {
    files.emplace_back(watched);
    if (!fs::is_directory(watched)) continue;
    for (const auto& entry : fs::recursive_directory_iterator(watched)) {
      if (entry.path().extension() != ".pyc") files.push_back(entry);
    }
  }
  return files;
}

std::vector<fs::path> Preloads(const Program& program) {
  const auto found = program.environment.find("LD_PRELOAD");
  if (found == program.environment.end()) return {};
  std::string list = found->second;
  std::ranges::replace(list, ':', ' ');
  const std::vector<std::string_view> entries = Words(list);
  return {entries.begin(), entries.end()};
}

}  // namespace nightbench
