#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

namespace nightbench {

// A folder of files, each kept once under the hash of its contents. Several processes may add at
// once.
class Objects {
 public:
  explicit Objects(std::filesystem::path folder) : folder_(std::move(folder)) {}

  bool Has(const std::string& hash) const { return std::filesystem::exists(folder_ / hash); }

  // Nothing if it is missing or damaged.
  std::optional<std::filesystem::path> Find(const std::string& hash) const;

  // Does nothing if the file no longer has that hash. Throws HarnessError.
  void Add(const std::filesystem::path& file, const std::string& hash) const;

  // Leaves files alone that are not named like ours.
  void KeepOnly(const std::set<std::string>& hashes) const;

  long Bytes() const;

 private:
  std::filesystem::path folder_;
};

// A name for a path that is being made. What a crash leaves under it goes with a later pruning.
std::filesystem::path DraftOf(const std::filesystem::path& path);

// Whether its name is a hash, or the draft of one.
bool IsNamedByHash(const std::filesystem::path& path);

}  // namespace nightbench
