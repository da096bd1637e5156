#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "harness/builds/objects.h"
#include "harness/records/build.h"

namespace nightbench {

// The code of native builds, so that one can run again after its origin is upgraded or deleted.
// Unlike a snapshot, it needs no namespace and travels with the results folder.
//
//   objects/HASH       each file once, by its contents
//   records/ID         what the history says of each build, archived or not
//   ID/worker          links to them: the executable,
//   ID/loader          its dynamic loader,
//   ID/lib/SONAME      and every library that it mapped, the C library included
class Archive {
 public:
  explicit Archive(const std::filesystem::path& folder)
      : folder_(std::filesystem::absolute(folder)) {}

  // Does nothing for a build that is not archivable. Several processes may store at once.
  void Store(const Build& build) const;

  // A program that runs the copy, and looks nowhere else for a library that the copy has.
  std::optional<Program> Find(const Build& build) const;

  // Removes these builds, and the files that only they used.
  void Remove(const std::set<std::string>& ids) const;
  bool HasBuilds() const;

  // A build's published record, from which a lost history gets it back.
  void StoreRecord(const Build& build) const;
  bool HasRecord(const std::string& id) const { return std::filesystem::exists(RecordOf(id)); }
  std::set<std::string> RecordIds() const;
  std::optional<Build> FindRecord(const std::string& id) const;

  Objects objects() const { return Objects(folder_ / "objects"); }

 private:
  std::filesystem::path RecordOf(const std::string& id) const { return folder_ / "records" / id; }

  std::filesystem::path folder_;
};

}  // namespace nightbench
