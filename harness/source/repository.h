#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/config/git_source.h"
#include "harness/process/command.h"

namespace nightbench {

struct Commit {
  std::string hash;
  std::string title;
};

// Our own bare copy of the user's repository, which is only ever fetched from.
class Repository {
 public:
  // `marked` are the variables that the config makes public.
  Repository(GitSource source, std::filesystem::path folder,
             const std::vector<std::string>& marked);

  // Afterwards HEAD names the newest commit of the source's branch. Throws HarnessError.
  void Fetch() const;

  // Fetches first, unless `revision` is the full hash of a commit that is here. Throws UsageError.
  Commit Find(const std::string& revision);

  // `good`, and then the first parents of `bad` that descend from it, oldest first.
  std::vector<Commit> Between(const Commit& good, const Commit& bad) const;

  // Makes a worktree, with its submodules. Returns git's complaint, if any.
  std::string CheckOut(const Commit& commit, const std::filesystem::path& tree) const;

  // Without the repository's password, and the secrets of our environment.
  std::string Masked(const std::string& text) const;

 private:
  bool IsLocal() const;
  std::string AdviceOnOwner() const;
  CommandResult Git(std::vector<std::string> arguments, const std::filesystem::path& in) const;
  std::vector<Commit> Log(std::vector<std::string> arguments) const;

  GitSource source_;
  std::filesystem::path folder_;
  Environment secrets_;
  bool fetched_ = false;
};

// Ours, less what would send git to another repository, as a hook's environment does.
Environment EnvironmentForGit();

}  // namespace nightbench
