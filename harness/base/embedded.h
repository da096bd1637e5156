#pragma once

#include <map>
#include <string_view>

namespace nightbench {

// The text files that harness/CMakeLists.txt compiles in, by file name.
extern const std::map<std::string_view, std::string_view> kEmbeddedFiles;

}  // namespace nightbench
