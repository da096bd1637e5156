#include "harness/source/commit_builder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "harness/base/hash.h"
#include "harness/base/text.h"
#include "harness/process/capture.h"
#include "harness/process/log_file.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

fs::path Beside(const fs::path& tree, const char* ending) { return tree.string() + ending; }

fs::path MadeFolder(const fs::path& folder) {
  fs::create_directories(folder / "trees");
  return fs::canonical(folder);
}

// A build whose settings say nothing of the tree is the tree itself.
BuildSpec InTree(BuildSpec spec, const Commit& commit, const fs::path& tree) {
  bool used = false;
  const auto fill = [&](std::string& text, bool holds_paths) {
    const std::string written = text;
    text = Replace(written, kTreeMark, tree.native());
    if (text == written) return;
    used = true;
    for (const std::string_view path : Split(text, ':')) {
      if (!holds_paths || !path.starts_with(tree.native()) || fs::exists(path)) continue;
      throw BuildFailure(fmt::format("commit {:.12} was built, but there is no {}\nlog: {}",
                                     commit.hash, path, Beside(tree, ".log").string()));
    }
  };
  for (std::string* path : {&spec.folder, &spec.worker, &spec.python}) fill(*path, true);
  for (auto& [name, value] : spec.environment) fill(value, IsSearchPath(name));
  if (!used && spec.folder.empty()) spec.folder = tree;
  spec.revision = commit.hash;
  return spec;
}

}  // namespace

CommitBuilder::CommitBuilder(const Config& config)
    : spec_(config.build),
      folder_(MadeFolder(config.results / "source")),
      lock_(folder_ / "lock", "the builds of " + config.suite),
      repository_(spec_.git.value(), folder_ / "repository.git", spec_.public_names) {}

Commit CommitBuilder::Wanted() {
  return repository_.Find(spec_.revision.empty() ? "HEAD" : spec_.revision);
}

fs::path CommitBuilder::TreeOf(const Commit& commit) const {
  return folder_ / "trees" /
         fmt::format("{:.12}-{:.6}", commit.hash, HashText(ShellJoin(spec_.git->command)));
}

bool CommitBuilder::IsBuilt(const Commit& commit) const {
  return fs::exists(Beside(TreeOf(commit), ".built")) && fs::exists(TreeOf(commit));
}

void CommitBuilder::Run(const Commit& commit, Seconds time_left) const {
  const fs::path tree = TreeOf(commit);
  spdlog::info("building {:.12} in {}", commit.hash, tree.string());
  fs::remove(Beside(tree, ".built"));
  fs::remove(Beside(tree, ".log"));
  if (const std::string error = repository_.CheckOut(commit, tree); !error.empty()) {
    throw BuildFailure(fmt::format("commit {:.12} was not checked out\n{}", commit.hash, error));
  }

  Command command = {.arguments = {"/bin/sh", "-c", R"(exec "$@" 2>&1)", "build"},
                     .environment = EnvironmentForGit(),
                     .folder = tree,
                     .timeout = std::min(time_left, Seconds(spec_.git->timeout_s))};
  std::ranges::copy(spec_.git->command, std::back_inserter(command.arguments));
  const auto start = std::chrono::steady_clock::now();
  const CommandResult result = RunCommand(command);
  if (!result.ok && std::chrono::steady_clock::now() - start >= time_left) {
    throw BuildFailure(fmt::format("time ran out while commit {:.12} was building", commit.hash));
  }
  AppendToLog(Beside(tree, ".log"),
              repository_.Masked(fmt::format("{}{}The build command {}.\n", result.output,
                                             result.errors, result.outcome)));
  if (result.ok) {
    WriteFileAtomically(Beside(tree, ".built"), "");
  } else {
    fs::remove_all(tree);
  }
}

BuildSpec CommitBuilder::Make(const Commit& commit, Retry retry, Seconds time_left) const {
  const fs::path tree = TreeOf(commit), log = Beside(tree, ".log"), mark = Beside(tree, ".built");
  const bool failed_before = fs::exists(log) && !fs::exists(mark);
  if (!IsBuilt(commit) && (!failed_before || retry == Retry::kYes)) Run(commit, time_left);
  if (!IsBuilt(commit)) {
    throw BuildFailure(fmt::format("commit {:.12} did not build\n{}\nlog: {}", commit.hash,
                                   LastLines(ReadFile(log)), log.string()));
  }
  fs::last_write_time(mark, fs::file_time_type::clock::now());
  return InTree(spec_, commit, tree);
}

void CommitBuilder::KeepOnly(const std::set<std::string>& commits) const {
  constexpr std::chrono::days kGrace(3);              // For a search that is to be resumed.
  std::map<fs::path, std::vector<fs::path>> entries;  // By the tree that they belong to.
  for (const auto& entry : fs::directory_iterator(folder_ / "trees")) {
    // Whatever is not named as TreeOf would is the user's.
    const std::string name = entry.path().stem();
    if (name.size() != 19 || name.find_first_not_of("0123456789abcdef") != 12) continue;
    entries[fs::path(entry).replace_extension()].push_back(entry);
  }
  for (const auto& [tree, paths] : entries) {
    const std::string name = tree.filename();
    const std::string prefix = name.substr(0, name.find('-'));
    const auto next = commits.lower_bound(prefix);
    const bool recent = std::ranges::any_of(paths, [&](const fs::path& path) {
      return fs::file_time_type::clock::now() - fs::last_write_time(path) < kGrace;
    });
    if (recent || (next != commits.end() && next->starts_with(prefix))) continue;
    fs::remove(Beside(tree, ".built"));  // First, so that half a tree never counts as a build.
    for (const fs::path& path : paths) fs::remove_all(path);
  }
}

Config AtCommit(Config config, const CommitBuilder& builder, const Commit& commit) {
  config.build = builder.Make(commit, CommitBuilder::Retry::kYes);
  nlohmann::json source = nlohmann::json::parse(config.source.empty() ? "{}" : config.source);
  source["build"]["revision"] = commit.hash;
  config.source = Dump(source);
  return config;
}

Config Built(const Config& config) {
  if (!config.build.git) return config;
  const Lock lock(HostLockPath(), "a build for " + config.suite);
  CommitBuilder builder(config);
  return AtCommit(config, builder, builder.Wanted());
}

}  // namespace nightbench
