#include "harness/builds/fingerprint.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <span>

#include "harness/base/hash.h"
#include "harness/base/text.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

// Other arguments may name what the worker writes, such as a log.
bool IsCode(const fs::path& file) {
  static const std::set<fs::path> kExtensions = {".py", ".pyz", ".sh", ".bash", ".pl", ".rb",
                                                 ".js", ".lua", ".jl", ".jar",  ".so"};
  std::error_code not_a_path;
  return fs::is_regular_file(file, not_a_path) &&
         (kExtensions.contains(file.extension()) || access(file.c_str(), X_OK) == 0);
}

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

std::optional<std::string> CurrentHash(const fs::path& path) {
  static std::map<std::array<long, 5>, std::string> hashes;
  struct stat facts{};
  if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode) ||
      access(path.c_str(), R_OK) != 0) {
    return std::nullopt;
  }
  // Unlike the time of modification, that of the last status change cannot be set back.
  std::string& hash = hashes[{static_cast<long>(facts.st_dev), static_cast<long>(facts.st_ino),
                              facts.st_size, facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec}];
  if (hash.empty()) hash = HashFile(path);
  return hash;
}

FileHashes HashFiles(const std::vector<fs::path>& paths) {
  FileHashes files;
  for (const fs::path& path : paths) {
    if (const auto hash = CurrentHash(path)) files[fs::canonical(path)] = *hash;
  }
  return files;
}

FileHashes HashOutside(const fs::path& cache, const std::vector<fs::path>& paths) {
  FileHashes files = HashFiles(paths);
  if (cache.empty()) return files;
  const std::string generated = fs::canonical(cache) / "";
  std::erase_if(files, [&](const auto& file) { return file.first.starts_with(generated); });
  return files;
}

bool FilesIntact(const Build& build) {
  return std::ranges::all_of(
      build.files, [](const auto& file) { return CurrentHash(file.first) == file.second; });
}

std::vector<fs::path> NamedFiles(const Program& program) {
  std::vector<fs::path> files = {FindExecutable(program)};
  for (const std::string& word : std::span(program.command).subspan(1)) {
    const fs::path file = fs::path(program.folder) / word;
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

std::vector<fs::path> CompiledModules(const fs::path& prefix) {
  std::vector<fs::path> sources;
  for (const auto& entry : fs::recursive_directory_iterator(prefix)) {
    if (entry.path().extension() != ".pyc") continue;
    const std::string name = entry.path().filename();  // "module.cpython-312.pyc"
    sources.push_back("/" / entry.path().parent_path().lexically_relative(prefix) /
                      (name.substr(0, name.find('.')) + ".py"));
  }
  return sources;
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
