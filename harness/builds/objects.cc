#include "harness/builds/objects.h"

#include <fmt/format.h>

#include <random>

#include "harness/base/error.h"
#include "harness/base/hash.h"
#include "harness/builds/file_hashes.h"

namespace nightbench {

namespace fs = std::filesystem;

fs::path DraftOf(const fs::path& path) {
  return fmt::format("{}.{:08x}", path.string(), std::random_device()());
}

bool IsNamedByHash(const fs::path& path) {
  const std::string hash = path.stem(), draft = path.extension();
  const auto is_hex = [](std::string_view text, size_t digits) {
    return text.size() == digits && text.find_first_not_of("0123456789abcdef") == text.npos;
  };
  return is_hex(hash, HashText("").size()) && (draft.empty() || is_hex(draft.substr(1), 8));
}

std::optional<fs::path> Objects::Find(const std::string& hash) const {
  if (CurrentHash(folder_ / hash) != hash) return std::nullopt;
  return fs::canonical(folder_ / hash);
}

void Objects::Add(const fs::path& file, const std::string& hash) const {
  const fs::path draft = DraftOf(folder_ / hash);
  std::error_code error;
  fs::create_directories(folder_, error);
  if (!error) fs::copy_file(file, draft, error);
  // The same contents may be a program under another path.
  if (!error)
    fs::permissions(draft, fs::perms::owner_read | fs::perms::owner_exec, fs::perm_options::add,
                    error);
  const bool is_current = CurrentHash(file) == hash;
  if (!error && is_current) fs::rename(draft, folder_ / hash, error);
  std::error_code renamed;
  fs::remove(draft, renamed);
  if (error && is_current) {
    throw HarnessError(
        fmt::format("cannot copy {} to {}: {}", file.string(), folder_.string(), error.message()));
  }
}

void Objects::KeepOnly(const std::set<std::string>& hashes) const {
  std::error_code no_folder;
  for (const fs::path& object : fs::directory_iterator(folder_, no_folder)) {
    // A draft of what is wanted may be another process's work in progress.
    const bool wanted =
        hashes.contains(object.stem()) && (!object.has_extension() || !Has(object.stem()));
    if (IsNamedByHash(object) && !wanted) fs::remove(object);
  }
}

long Objects::Bytes() const {
  long bytes = 0;
  std::error_code gone;
  for (const auto& object : fs::directory_iterator(folder_, gone)) {
    if (const long size = object.file_size(gone); !gone) bytes += size;
  }
  return bytes;
}

}  // namespace nightbench
