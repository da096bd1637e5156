#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "harness/config/config.h"
#include "harness/host/lock.h"
#include "harness/source/repository.h"

namespace nightbench {

// A commit that gave no build. The text's first line says why; the log's end and path follow.
class BuildFailure : public HarnessError {
 public:
  using HarnessError::HarnessError;
};

// Makes builds from the commits of a config's repository, and keeps them in the results folder:
//
//   source/repository.git
//   source/trees/NAME/       a worktree, built; NAME is its commit's hash and its command's
//   source/trees/NAME.log    what the command wrote, once it has ended
//   source/trees/NAME.built  if it succeeded; touched at each use
//
// Hold the host's lock while building, so that nothing is timed meanwhile.
class CommitBuilder {
 public:
  enum class Retry { kNo, kYes };  // Whether a commit that failed before is tried again.

  explicit CommitBuilder(const Config& config);

  Repository& repository() { return repository_; }

  // The config's revision, or else the newest of its branch.
  Commit Wanted();

  bool IsBuilt(const Commit& commit) const;
  std::filesystem::path TreeOf(const Commit& commit) const;

  // Throws BuildFailure. A build that `time_left` cuts short leaves no record of failure.
  BuildSpec Make(const Commit& commit, Retry retry, Seconds time_left = Seconds::max()) const;

  // Removes the trees of other commits than these, once they have lain unused for a few days.
  void KeepOnly(const std::set<std::string>& commits) const;

 private:
  void Run(const Commit& commit, Seconds time_left) const;

  BuildSpec spec_;
  std::filesystem::path folder_;
  Lock lock_;  // Hosts may share a results folder.
  Repository repository_;
};

// The config with its build made from that commit, and pinned to it for whoever reads its source.
Config AtCommit(Config config, const CommitBuilder& builder, const Commit& commit);

// The same for the wanted commit, under the host's lock. A config without a repository stays as is.
Config Built(const Config& config);

}  // namespace nightbench
