#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/process/environment.h"

namespace nightbench {

// How to start a backend's worker.
struct Program {
  std::string revision;
  std::vector<std::string> command;
  std::string folder;
  Environment environment;  // The variables whose values may be shown.
  Environment secrets;      // The others. The worker gets them, and the results folder never does.
  // For each secret, a label that changes with its value and tells nothing else about it.
  std::map<std::string, std::string> secret_labels;
  std::vector<std::string> watched;  // Further files that belong in the fingerprint.
  bool snapshot = true;              // What it reads is found by watching it, and kept.
  bool native = false;               // It is nightbench-worker.
  bool archivable = false;           // Its executable and libraries are all the code that it needs.
  bool caches_compile = false;       // Only its first load in a new cache folder compiles.
  bool lists_modules = false;        // If it is Python, its load reply names what it imported.
  bool one_shot = false;             // No worker, but a benchmark that prints one result and ends.
};

using FileHashes = std::map<std::string, std::string>;  // By path.

// What a worker found at a path.
struct PathState {
  enum class Type {
    kAbsent,
    kFolder,
    kLink,
    kRead,     // A file whose contents are under test.
    kCache,    // A file that follows from others, such as bytecode. It is kept, but is no change.
    kSeen,     // A file that it only looked at.
    kWritten,  // Its own.
  };

  Type type = Type::kAbsent;
  std::string target{};  // Of a link; or the hash of a cache, or of a folder's entries.
  long size = 0;
  long modified_ns = 0;
  unsigned mode = 0;
  bool writable = false;        // It opened the file for writing too, or wrote in the folder.
  bool listing_counts = false;  // Other entries would be a change.
  // Of a folder that it listed; the name of a folder ends in '/'. They are kept with the snapshots,
  // as most are no business of the history's readers.
  std::optional<std::vector<std::string>> entries{};
};

using PathStates = std::map<std::string, PathState>;  // By path, with links resolved.

// A program, and what it really read for a case. Until it has run, it has no files and no
// fingerprint.
struct Build {
  std::string id;
  Program program;
  std::string fingerprint;  // Of all that it found at its paths.
  FileHashes files;
  std::map<std::string, std::string> versions;
  PathStates paths{};       // Empty if it was not watched.
  Environment inherited{};  // PATH and the locale, which choose files.
  long recorded = 0;        // A Unix time.
  // Of the history that it was first stored in. Version 1 took a variable for public unless it
  // looked like a secret, and kept no record of the others.
  int format = 1;
  // The fields above are fit to be published. This has the true paths, hashes and secrets; it is
  // null until the build has run, or has been recalled.
  std::shared_ptr<const Build> whole{};
};

// Moves the variables that are neither harmless nor `marked` from its environment to its secrets.
void SplitOffSecrets(Program& program, const std::vector<std::string>& marked = {});

Build MakeBuild(Program program, FileHashes files = {},
                std::map<std::string, std::string> versions = {}, PathStates paths = {});

// What the build found at a path, as far as that tells it from another; empty if it does not.
std::string FoundAt(const std::string& path, const PathState& state);

// Where `path` led on the build's night, with its links followed.
std::string RecordedPath(const Build& build, const std::string& path);

}  // namespace nightbench
