#include "harness/process/procfs.h"

#include <map>
#include <string>

#include "harness/base/files.h"
#include "harness/base/text.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> Entries(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code gone;
  for (fs::directory_iterator entry(folder, gone), end; entry != end; entry.increment(gone)) {
    entries.push_back(entry->path());
  }
  return entries;
}

}  // namespace

std::string StatField(const fs::path& folder, size_t index) {
  const std::string stat = ReadKernelFile(folder / "stat");
  const auto fields = Words(std::string_view(stat).substr(stat.rfind(')') + 1));
  return index < fields.size() ? std::string(fields[index]) : "";
}

fs::path ProcessFolder(pid_t process) { return "/proc/" + std::to_string(process); }

std::vector<pid_t> Descendants(pid_t ancestor) {
  std::map<pid_t, std::vector<pid_t>> children;
  for (const fs::path& folder : Entries("/proc")) {
    const auto process = ParseNumber<pid_t>(folder.filename().native());
    if (!process) continue;
    children[ParseNumber<pid_t>(StatField(folder, 1)).value_or(0)].push_back(*process);
  }
  std::vector<pid_t> found = std::move(children[ancestor]);
  for (size_t i = 0; i < found.size(); ++i) {
    const std::vector<pid_t> next = std::move(children[found[i]]);
    found.insert(found.end(), next.begin(), next.end());
  }
  return found;
}

std::vector<fs::path> ThreadFolders(const std::vector<pid_t>& processes) {
  std::vector<fs::path> threads;
  for (const pid_t process : processes) {
    for (fs::path& thread : Entries(ProcessFolder(process) / "task")) {
      threads.push_back(std::move(thread));
    }
  }
  return threads;
}

char ThreadState(const fs::path& folder) {
  const std::string state = StatField(folder, 0);
  return state.empty() ? 'X' : state[0];
}

std::vector<fs::path> MappedCode(pid_t process) {
  const std::string maps = ReadKernelFile(ProcessFolder(process) / "maps");
  std::vector<fs::path> files;
  for (const std::string_view line : Split(maps, '\n')) {
    // Addresses, permissions, offset, device, inode, path.
    const auto fields = Words(line);
    if (fields.size() < 6 || fields[1][2] != 'x' || !fields[5].starts_with('/')) continue;
    if (!line.ends_with(" (deleted)")) files.emplace_back(line.substr(line.find('/')));
  }
  return files;
}

}  // namespace nightbench
