#include "harness/builds/file_hashes.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <map>

#include "harness/base/files.h"
#include "harness/base/hash.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

struct Known {
  std::string stamp;  // Changes whenever the file does.
  std::string hash;
  // A second write within one tick of the file system's clock would leave the stamp as it is.
  bool was_settled = true;
  bool is_saved = true;
};

// By the hash of the path.
std::map<std::string, Known>& KnownFiles() {
  static std::map<std::string, Known> known;
  return known;
}

std::string Line(const std::string& key, const Known& known) {
  return fmt::format("{} {} {}\n", key, known.stamp, known.hash);
}

}  // namespace

std::optional<std::string> CurrentHash(const fs::path& path) {
  struct stat facts{};
  if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode) ||
      access(path.c_str(), R_OK) != 0) {
    return std::nullopt;
  }
  // Unlike the time of modification, that of the last status change cannot be set back.
  const std::string stamp = HashText(fmt::format("{} {} {} {}", facts.st_ino, facts.st_size,
                                                 facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec));
  const bool is_settled = std::time(nullptr) > facts.st_ctim.tv_sec + 1;
  Known& known = KnownFiles()[HashText(path.native())];
  if (known.stamp != stamp || (is_settled && !known.was_settled))
    known = {stamp, HashFile(path), is_settled, false};
  return known.hash;
}

void RecallHashes(const fs::path& memo) {
  const size_t digits = HashText("").size();
  std::ifstream file(memo);
  for (std::string line; std::getline(file, line);) {
    if (line.size() != 3 * digits + 2) continue;  // A crash may have cut it.
    KnownFiles()[line.substr(0, digits)] = {line.substr(digits + 1, digits),
                                            line.substr(2 * digits + 2)};
  }
}

void AppendNewHashes(const fs::path& memo) {
  std::string lines;
  for (auto& [key, known] : KnownFiles()) {
    if (known.was_settled && !std::exchange(known.is_saved, true)) lines += Line(key, known);
  }
  if (!lines.empty()) std::ofstream(memo, std::ios::app) << lines;
}

void KeepOnlyHashes(const fs::path& memo, const std::set<std::string>& hashes) {
  std::string lines;
  for (const auto& [key, known] : KnownFiles()) {
    if (known.was_settled && hashes.contains(known.hash)) lines += Line(key, known);
  }
  WriteFileAtomically(memo, lines);
}

}  // namespace nightbench
