#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nightbench {

// In a build's paths and variables, this stands for the worktree of the commit under test.
inline constexpr std::string_view kTreeMark = "{tree}";

// Where a build comes from, if nightbench makes it.
struct GitSource {
  std::string repository;  // A URL, or an absolute path.
  std::string branch;      // Or a tag; empty for the repository's HEAD.
  std::vector<std::string> command;
  double timeout_s = 6 * 3600;
};

}  // namespace nightbench
