#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "harness/process/path_watch.h"
#include "harness/records/build.h"

namespace nightbench {

// What a worker has read.
struct Footprint {
  FileHashes files;
  PathStates paths{};
  // The part of `files` that must not change while it is measured. Other data may, as a clock does.
  FileHashes code{};
  std::map<std::string, long> changed_at{};  // The Unix time of each file's last change.
  Environment tokens{};                      // That short files held.
  bool filled_a_cache = false;  // It wrote a file that it had looked for, so the next will differ.
};

// Adds what an earlier worker read while its compile cache was empty.
void AddColdStart(Footprint cold, Footprint& footprint);

// Turns the paths that a worker uses into its footprint, link by link. It leaves out the kernel's
// files, what the worker writes, and its compile cache.
class FootprintRecorder {
 public:
  // `restored` is the build whose old files the worker sees, if any.
  FootprintRecorder(const std::filesystem::path& cache, const Build* restored);

  // Safe on any thread.
  void Note(const PathCall& call);

  // `known` are files that it depends on, whether or not it was seen to read them.
  Footprint Finish(const std::vector<std::filesystem::path>& known);

  // As the worker sees the file.
  std::optional<std::string> HashOf(const std::string& path) const;
  bool IsLeftOut(const std::string& path) const;

 private:
  struct Sighting {
    std::optional<struct stat> first;  // Nothing if it was absent.
    std::string link_target;
    std::optional<std::vector<std::string>> entries;
    bool was_sought = false;  // For reading or a look, before any write.
    bool is_read = false;
    bool may_be_written = false;
    bool is_written = false;
  };

  Sighting& See(const std::string& root, const std::string& path);
  std::optional<std::string> Resolve(const std::string& root, const PathCall& call);
  void Record(const std::string& root, const PathCall& call);
  bool IsItsOwn(const std::string& path, const Sighting& sighting) const;
  void AddOwn(const std::string& path, const Sighting& sighting, Footprint& footprint) const;
  void Add(const std::string& path, const Sighting& sighting, Footprint& footprint) const;

  std::string cache_;
  const Build* restored_;
  std::mutex mutex_;
  std::unordered_set<std::string> calls_;
  std::map<std::string, Sighting> sightings_;
};

// The names in a folder, sorted, with a '/' after each folder's. None if it cannot be listed.
std::vector<std::string> ListFolder(const std::string& folder);

// How those names are stored.
std::string ListingText(const std::vector<std::string>& entries);

// "/a/m.py" for "/a/__pycache__/m.cpython-312.pyc"; nothing for any other kind of file.
std::optional<std::string> SourceOfBytecode(const std::string& path);

// As lstat gives them; nothing if the path is absent.
std::optional<struct stat> FactsOf(const std::string& path);
long ModifiedNs(const struct stat& facts);

}  // namespace nightbench
