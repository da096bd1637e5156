#pragma once

#include <string>

#include "harness/builds/file_hashes.h"
#include "harness/measure/machine.h"

namespace nightbench {

// Stands in for the hash of a worker or command that gives none: that of the case's files.
inline std::string WorkloadOf(const Launch& launch) {
  const auto hash_of = [&](const std::string& path) {
    if (const auto& old = launch.restore) {
      const auto found = old->files.find(RecordedPath(*old, path));
      if (found != old->files.end()) return found->second;
    }
    return CurrentHash(path).value_or("");
  };
  const Case& of = launch.subject;
  return of.model_hash + hash_of(of.weights) + hash_of(of.inputs);
}

}  // namespace nightbench
