#include "harness/source/repository.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "harness/base/text.h"
#include "harness/process/capture.h"
#include "harness/process/public_variables.h"
#include "harness/process/secrets.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFileScheme = "file://";

}  // namespace

Environment EnvironmentForGit() {
  Environment environment = CurrentEnvironment();
  for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR",
                           "GIT_OBJECT_DIRECTORY", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE"}) {
    environment.erase(name);
  }
  environment["GIT_TERMINAL_PROMPT"] = "0";
  return environment;
}

Repository::Repository(GitSource source, fs::path folder, const std::vector<std::string>& marked)
    : source_(std::move(source)),
      folder_(std::move(folder)),
      secrets_(SecretsAmong(CurrentEnvironment(), marked)) {
  const std::string& address = source_.repository;
  if (const std::string login(LoginIn(address)); !login.empty()) secrets_["CREDENTIALS"] = login;
  if (const size_t query = address.find('?'); query != address.npos && !IsLocal())
    secrets_["QUERY"] = address.substr(query + 1);
}

std::string Repository::Masked(const std::string& text) const {
  return Secrets(secrets_).Masked(text);
}

bool Repository::IsLocal() const {
  return source_.repository.starts_with('/') || source_.repository.starts_with(kFileScheme);
}

// Git says this too, but in the middle of its message.
std::string Repository::AdviceOnOwner() const {
  const fs::path path = Replace(source_.repository, kFileScheme, "");
  const fs::path git_folder = fs::exists(path / ".git") ? path / ".git" : path;
  struct stat facts{};
  if (!IsLocal() || stat(git_folder.c_str(), &facts) != 0 || facts.st_uid == geteuid()) return "";
  return "\nIt is another user's. If you trust it, run: " +
         ShellJoin(
             {"git", "config", "--global", "--add", "safe.directory", fs::canonical(git_folder)});
}

CommandResult Repository::Git(std::vector<std::string> arguments, const fs::path& in) const {
  // The address may hold a password, so it goes neither on a command line nor into a file.
  Environment environment = EnvironmentForGit();
  const int given = ParseNumber<int>(environment["GIT_CONFIG_COUNT"]).value_or(0);
  environment["GIT_CONFIG_COUNT"] = std::to_string(given + 1);
  environment[fmt::format("GIT_CONFIG_KEY_{}", given)] = "remote.upstream.url";
  environment[fmt::format("GIT_CONFIG_VALUE_{}", given)] = source_.repository;
  // Results often lie inside the user's checkout, which git must not find by looking upwards.
  environment["GIT_CEILING_DIRECTORIES"] = in.parent_path();
  if (in == folder_) environment["GIT_DIR"] = folder_;
  arguments.insert(arguments.begin(), "git");
  CommandResult result = RunCommand({.arguments = std::move(arguments),
                                     .environment = std::move(environment),
                                     .folder = in,
                                     .timeout = Seconds(source_.timeout_s),
                                     .secrets = secrets_});
  result.errors = fmt::format("git {}: {}", result.outcome, result.errors);
  return result;
}

void Repository::Fetch() const {
  fs::create_directories(folder_);
  const std::string tip = source_.branch.empty() ? "HEAD" : source_.branch;
  for (const std::vector<std::string>& step : std::vector<std::vector<std::string>>{
           {"init", "--quiet", "--bare"},
           {"fetch", "--quiet", "--update-shallow", "--no-write-fetch-head", "--prune", "upstream",
            "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"},
           {"fetch", "--quiet", "--update-shallow", "--no-write-fetch-head", "upstream",
            "+" + tip + ":refs/tip"},
           {"update-ref", "--no-deref", "HEAD", "refs/tip^{commit}"}}) {
    if (const CommandResult result = Git(step, folder_); !result.ok) {
      throw HarnessError(fmt::format("cannot fetch {} of {}: {}{}", tip, Masked(source_.repository),
                                     result.errors, AdviceOnOwner()));
    }
  }
}

std::vector<Commit> Repository::Log(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), {"log", "--no-show-signature", "--format=%H %s"});
  arguments.emplace_back("--");
  const CommandResult result = Git(std::move(arguments), folder_);
  std::vector<Commit> commits;
  for (const std::string_view line : Split(result.output, '\n')) {
    const size_t space = line.find(' ');
    if (space == line.npos) continue;
    commits.push_back({std::string(line.substr(0, space)), AsText(line.substr(space + 1))});
  }
  return commits;
}

Commit Repository::Find(const std::string& revision) {
  const auto look = [&] { return Log({"-1", "--end-of-options", revision + "^{commit}"}); };
  std::vector<Commit> found = look();
  if (!fetched_ && (found.empty() || found.front().hash != revision)) {
    Fetch();
    fetched_ = true;
    found = look();
  }
  if (found.empty() || revision.find("..") != std::string::npos) {
    throw UsageError(fmt::format("no branch or tag of {} has a commit '{}'",
                                 Masked(source_.repository), revision));
  }
  return found.front();
}

std::vector<Commit> Repository::Between(const Commit& good, const Commit& bad) const {
  const std::string range = good.hash + ".." + bad.hash;
  std::set<std::string> descendants;
  for (const Commit& commit : Log({"--ancestry-path", range})) descendants.insert(commit.hash);
  if (descendants.empty()) {
    throw UsageError(fmt::format(
        "{:.12} does not come before {:.12} in one line of history; the good end is the older",
        good.hash, bad.hash));
  }
  std::vector<Commit> line = {good};
  std::ranges::copy_if(Log({"--first-parent", "--reverse", range}), std::back_inserter(line),
                       [&](const Commit& commit) { return descendants.contains(commit.hash); });
  return line;
}

std::string Repository::CheckOut(const Commit& commit, const fs::path& tree) const {
  fs::remove_all(tree);
  Git({"worktree", "prune"}, folder_);
  // Twice, as an interrupted attempt leaves its entry locked.
  CommandResult result = Git(
      {"worktree", "add", "--quiet", "--force", "--force", "--detach", tree, commit.hash}, folder_);
  if (result.ok && fs::exists(tree / ".gitmodules")) {
    // A submodule's relative address starts from origin's.
    std::string origin = source_.repository;
    if (const std::string secret(LoginIn(origin)); !secret.empty()) {
      origin.erase(origin.find(secret), secret.size() + 1);
    }
    if (!IsLocal()) origin.resize(std::min(origin.find('?'), origin.size()));
    Git({"config", "remote.origin.url", origin}, folder_);
    // Git keeps a remote repository's submodules from naming this host's files.
    const char* files = IsLocal() ? "protocol.file.allow=always" : "protocol.file.allow=user";
    result = Git({"-c", files, "submodule", "update", "--quiet", "--init", "--recursive"}, tree);
  }
  return result.ok ? "" : result.errors;
}

}  // namespace nightbench
