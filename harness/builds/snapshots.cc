#include "harness/builds/snapshots.h"

#include <fmt/ranges.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <nlohmann/json.hpp>
#include <span>

#include "harness/base/error.h"
#include "harness/base/hash.h"
#include "harness/builds/conceal.h"
#include "harness/builds/file_hashes.h"
#include "harness/builds/footprint.h"
#include "harness/process/environment.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

constexpr double kGigabyte = 1 << 30;
constexpr size_t kKeyDigits = crypto_generichash_KEYBYTES_MAX;

// Says where a results folder's snapshots are, since cron and a shell may differ in their
// variables.
fs::path PointerIn(const fs::path& results) { return results / "builds/snapshots"; }

bool IsOurFolder(const fs::path& path) {
  struct stat facts{};
  return stat(path.c_str(), &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == geteuid();
}

fs::path DefaultFolder(const fs::path& results) {
  if (fs::path last = ReadKernelFile(PointerIn(results));
      IsOurFolder(last) && last.filename().native().starts_with("nightbench"))
    return last;
  Environment variables = CurrentEnvironment();
  if (const fs::path state = variables["XDG_STATE_HOME"]; state.is_absolute())
    return state / "nightbench";
  const fs::path home = variables["HOME"];
  // A service's account often has no home.
  return IsOurFolder(home) ? home / ".local/state/nightbench"
                           : fs::path(fmt::format("/var/tmp/nightbench-{}", geteuid()));
}

// The files of a build, each with its hash.
FileHashes FilesToKeep(const Build& build) {
  FileHashes files = build.files;
  for (const auto& [path, state] : build.paths) {
    if (state.type == PathState::Type::kCache && !state.target.empty()) files[path] = state.target;
  }
  return files;
}

// A folder that was moved claims its builds again on its next night.
bool IsAbandoned(const fs::path& claims) {
  constexpr std::chrono::days kGrace(30);
  std::error_code unknown;
  const auto used = fs::last_write_time(claims / "owner", unknown);
  return !unknown && fs::file_time_type::clock::now() - used > kGrace &&
         !fs::exists(ReadKernelFile(claims / "owner"), unknown) && !unknown;
}

std::string NewKey() {
  if (sodium_init() < 0) throw HarnessError("libsodium did not start");
  std::array<unsigned char, kKeyDigits / 2> bytes{};
  randombytes_buf(bytes.data(), bytes.size());
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

// Returns what went wrong, since a night goes on without its snapshots.
std::string Attempt(const fs::path& folder, const std::function<std::string()>& work) {
  try {
    return work();
  } catch (const HarnessError& error) {
    return error.what();
  } catch (const fs::filesystem_error& error) {
    return fmt::format("cannot write in {}: {}", folder.string(), error.code().message());
  }
}

}  // namespace

Snapshots::Snapshots(const SnapshotSettings& settings, const fs::path& results)
    : results_(fs::weakly_canonical(fs::absolute(results))),
      // A folder of its own, so that nothing of the user's is ever pruned or made private.
      folder_(settings.folder.empty() ? DefaultFolder(results) : settings.folder / "nightbench"),
      claims_(folder_ / "claims" / HashText(results_.native())),
      budget_gb_(settings.budget_gb) {
  if (!IsOurFolder(folder_)) return;
  RecallHashes(folder_ / "hashes");
  key_ = ReadKernelFile(folder_ / "key");
}

std::string Snapshots::Create() {
  return Attempt(folder_, [&]() -> std::string {
    const std::string real = (fs::weakly_canonical(folder_) / "").native();
    if (real.starts_with((results_ / "").native()))
      return folder_.string() + " lies in the results folder; set snapshot_folder to another place";
    fs::create_directories(folder_);
    if (!IsOurFolder(folder_)) return folder_.string() + " is another user's";
    fs::permissions(folder_, fs::perms::owner_all);
    if (ReadKernelFile(PointerIn(results_)) != folder_)
      WriteFileAtomically(PointerIn(results_), folder_.native());
    if (!fs::exists(folder_ / "key")) {
      // Of several processes, the first to link its draft wins.
      const fs::path draft = DraftOf(folder_ / "key");
      WriteFileAtomically(draft, key_.empty() ? NewKey() : key_);
      std::error_code lost;
      fs::create_hard_link(draft, folder_ / "key", lost);
      fs::remove(draft);
      key_ = ReadKernelFile(folder_ / "key");
    }
    return "";
  });
}

void Snapshots::Claim(const Build& build) const {
  if (fs::exists(claims_ / build.id)) return;
  std::string names;
  for (const auto& [path, hash] : FilesToKeep(build)) names += hash + "\n";
  for (const auto& [path, state] : build.paths) {
    if (state.type == PathState::Type::kFolder && !state.target.empty())
      names += state.target + "\n";
  }
  names += build.id + "\n";
  WriteFileAtomically(claims_ / "owner", results_.native());
  WriteFileAtomically(claims_ / build.id, names);
}

// The history has a known build as it was first seen, so its caches and listings are those of then.
std::string Snapshots::CopyFiles(const Build& build, bool is_known) {
  for (const auto& [path, state] : build.paths) {
    if (!is_known && state.entries && !objects().Has(state.target))
      WriteFileAtomically(folder_ / "objects" / state.target, ListingText(*state.entries));
  }
  std::set<std::tuple<long, std::string, std::string>> missing;
  std::error_code gone;
  const Objects archived = ArchiveIn(results_).objects();
  for (const auto& [path, hash] : is_known ? build.files : FilesToKeep(build)) {
    if (archived.Has(hash)) continue;
    const long size = fs::file_size(path, gone);
    // A crash may have left a copy short.
    if (!gone && std::cmp_not_equal(fs::file_size(folder_ / "objects" / hash, gone), size))
      missing.emplace(size, hash, path);
  }
  std::set<std::string> copied;
  for (const auto& [size, hash, path] : missing) {
    if (!copied.insert(hash).second) continue;
    if (!bytes_) bytes_ = objects().Bytes();
    if (*bytes_ + size > budget_gb_ * kGigabyte)
      return fmt::format("{} would take them past snapshot_gb, which is {:g}", path, budget_gb_);
    if (fs::space(folder_).available < size + kGigabyte)
      return fmt::format("{} would leave less than 1 GB free in {}", path, folder_.string());
    objects().Add(path, hash);
    *bytes_ += size;
  }
  return "";
}

void Snapshots::StoreRecord(const Build& build) const {
  Claim(build);
  const fs::path file = folder_ / "builds" / build.id;
  if (fs::exists(file)) return;
  // Unlike JSON, MessagePack takes a path or a value that is not UTF-8.
  std::string bytes;
  nlohmann::json::to_msgpack({{"build", build}, {"secrets", build.program.secrets}}, bytes);
  WriteFileAtomically(file, bytes);
}

void Snapshots::KeepRecord(const Build& build) {
  if (const std::string problem = Create(); !problem.empty()) throw HarnessError(problem);
  StoreRecord(build);
}

std::string Snapshots::Keep(const Build& build) {
  if (std::string problem = Create(); !problem.empty()) return problem;
  return Attempt(folder_, [&] {
    const bool is_known = fs::exists(claims_ / build.id);
    StoreRecord(build);
    std::string problem = build.program.snapshot ? CopyFiles(build, is_known) : "";
    AppendNewHashes(folder_ / "hashes");
    return problem;
  });
}

std::optional<fs::path> Snapshots::Find(const std::string& hash) const {
  auto object = IsOurFolder(folder_) ? objects().Find(hash) : std::nullopt;
  return object ? object : ArchiveIn(results_).objects().Find(hash);
}

std::optional<fs::path> Snapshots::FindNamed(const std::string& hash, const std::string& name) {
  const auto object = Find(hash);
  if (!object) return std::nullopt;
  if (!links_) links_.emplace();
  fs::path link = links_->path() / hash / name;
  if (fs::create_directories(link.parent_path()); !fs::exists(link))
    fs::create_symlink(*object, link);
  return link;
}

std::string Snapshots::LabelOf(std::string_view text) {
  if (key_.size() != kKeyDigits) key_ = NewKey();
  std::array<unsigned char, crypto_generichash_BYTES_MIN> digest{};
  crypto_generichash(digest.data(), digest.size(),
                     reinterpret_cast<const unsigned char*>(text.data()), text.size(),
                     reinterpret_cast<const unsigned char*>(key_.data()), key_.size());
  return fmt::format("{:02x}", fmt::join(std::span(digest).first(HashText("").size() / 2), ""));
}

Build Snapshots::Recall(const Build& published) const {
  const fs::path file = folder_ / "builds" / published.id;
  if (IsOurFolder(folder_) && fs::exists(file)) {
    const auto record = nlohmann::json::from_msgpack(ReadFile(file), /*strict=*/true,
                                                     /*allow_exceptions=*/false);
    if (record.contains("build")) {
      Build whole = record["build"];
      record.at("secrets").get_to(whole.program.secrets);
      return whole;
    }
  }
  return Reconstructed(published);
}

std::set<std::string> Snapshots::Claimed() const {
  std::set<std::string> names;
  for (const fs::path& claims : fs::directory_iterator(folder_ / "claims")) {
    if (IsAbandoned(claims)) fs::remove_all(claims);
    std::error_code removed;
    for (const fs::path& claim : fs::directory_iterator(claims, removed)) {
      std::ifstream file(claim);
      for (std::string name; std::getline(file, name);) names.insert(name);
    }
  }
  return names;
}

void Snapshots::Prune(const std::set<std::string>& needed, const std::set<std::string>& unused,
                      const std::function<std::optional<Build>(const std::string&)>& find_build) {
  if (!IsOurFolder(folder_ / "claims")) return;
  WriteFileAtomically(claims_ / "owner", results_.native());
  for (const fs::path& claim : fs::directory_iterator(claims_)) {
    if (unused.contains(claim.filename())) fs::remove(claim);
  }
  for (const std::string& id : needed) {
    if (id.empty() || fs::exists(claims_ / id)) continue;
    if (const auto build = find_build(id)) Claim(Recall(*build));
  }
  const std::set<std::string> claimed = Claimed();
  objects().KeepOnly(claimed);
  Objects(folder_ / "builds").KeepOnly(claimed);
  KeepOnlyHashes(folder_ / "hashes", claimed);
}

}  // namespace nightbench
