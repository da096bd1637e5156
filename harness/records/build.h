#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/process/environment.h"

namespace nightbench {

// How to start a backend's worker.
struct Program {
  std::string revision;
  std::vector<std::string> command;
  std::string folder;
  Environment environment;
  Environment secrets;               // Given to the worker, but never stored.
  std::vector<std::string> watched;  // Further files that belong in the fingerprint.
  bool archivable = false;           // Its executable and libraries are all that it needs.
  bool caches_compile = false;       // Only its first load in a new cache folder compiles.
  bool lists_modules = false;        // If it is Python, its load reply names what it imported.
  bool one_shot = false;             // No worker, but a benchmark that prints one result and ends.
};

using FileHashes = std::map<std::string, std::string>;  // By path.

// A program, and what it really loaded. Until it has run, it has no files and no fingerprint.
struct Build {
  std::string id;
  Program program;
  std::string fingerprint;  // Of the files' contents alone, so that a copy elsewhere shares it.
  FileHashes files;
  std::map<std::string, std::string> versions;
};

Build MakeBuild(Program program, FileHashes files = {},
                std::map<std::string, std::string> versions = {});

// One line for each way in which the builds differ.
std::vector<std::string> Differences(const Build& old_build, const Build& new_build);

}  // namespace nightbench
