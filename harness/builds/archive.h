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

  // Removes every build but these, and the files that only the others used.
  void KeepOnly(const std::set<std::string>& ids) const;

  Objects objects() const { return Objects(folder_ / "objects"); }

 private:
  std::filesystem::path folder_;
};

}  // namespace nightbench
