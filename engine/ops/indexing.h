#pragma once

#include <cstdint>
#include <string>

namespace nightbench::engine {

[[noreturn]] void FailIndex(const std::string& node, int64_t index, int64_t size);

// Every index is checked on every call: one predictable branch for each row that is copied.
inline int64_t CheckedIndex(const std::string& node, int64_t index, int64_t size) {
  if (index < -size || index >= size) FailIndex(node, index, size);
  return index < 0 ? index + size : index;
}

}  // namespace nightbench::engine
