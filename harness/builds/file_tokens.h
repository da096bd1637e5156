#pragma once

#include <mutex>
#include <set>

#include "harness/process/environment.h"
#include "harness/process/path_watch.h"

namespace nightbench {

// What may be a token in the short files that a worker opens, so that its log can be masked.
class FileTokens {
 public:
  // `known` are those that an earlier worker of the same build has read.
  explicit FileTokens(Environment known) : tokens_(std::move(known)) {}

  // Both are safe on any thread.
  void Note(const PathCall& call);
  Environment All() const;

 private:
  mutable std::mutex mutex_;
  std::set<std::string> paths_;
  Environment tokens_;
};

}  // namespace nightbench
