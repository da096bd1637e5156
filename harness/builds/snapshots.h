#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "harness/base/files.h"
#include "harness/builds/archive.h"
#include "harness/records/build.h"

namespace nightbench {

struct SnapshotSettings {
  std::filesystem::path folder;  // Empty for the default.
  double budget_gb = 50;
};

// Copies of the files that builds read, and their secrets. People publish results folders, so these
// lie elsewhere, in a folder that only their owner can read. Results folders share it:
//
//   objects/HASH         each file once
//   builds/ID            a build's whole record, with its secrets
//   key                  from which labels are made
//   claims/OWNER/ID      the objects that a results folder needs for a build
//   claims/OWNER/owner   the path of that folder
//   hashes               so that a file that has not changed is not read again
class Snapshots {
 public:
  Snapshots(const SnapshotSettings& settings, const std::filesystem::path& results);

  const std::filesystem::path& folder() const { return folder_; }

  // Makes the folder and its key. Returns why it cannot, or nothing.
  std::string Create();

  // Stores a whole record, and copies what neither it nor the archive has, smallest first. Returns
  // why some file was not kept, or nothing.
  std::string Keep(const Build& build);

  // The record alone. Throws HarnessError.
  void KeepRecord(const Build& build);

  // Looks in the archive too.
  std::optional<std::filesystem::path> Find(const std::string& hash) const;

  // A link to the file, under its old name.
  std::optional<std::filesystem::path> FindNamed(const std::string& hash, const std::string& name);

  // The same label for the same text. Before Create, that holds only within this process.
  std::string LabelOf(std::string_view text);
  // The whole record of a published one.
  Build Recall(const Build& published) const;

  // Claims the builds that this results folder needs, gives up its claims on the unused ones, and
  // removes what no folder claims.
  void Prune(const std::set<std::string>& needed, const std::set<std::string>& unused,
             const std::function<std::optional<Build>(const std::string&)>& find_build);

 private:
  Objects objects() const { return Objects(folder_ / "objects"); }
  void Claim(const Build& build) const;
  void StoreRecord(const Build& build) const;
  std::string CopyFiles(const Build& build, bool is_known);
  std::set<std::string> Claimed() const;

  std::filesystem::path results_, folder_, claims_;
  double budget_gb_;
  std::optional<long> bytes_;
  std::string key_;
  std::optional<TemporaryFolder> links_;
};

inline Archive ArchiveIn(const std::filesystem::path& results) {
  return Archive(results / "builds");
}

}  // namespace nightbench
