#pragma once

#include <functional>
#include <string>

namespace nightbench {

// Finds out whether the kernel allows a step that cannot be undone. Returns the meaning of errno if
// `step` returns false, and else nothing.
std::string TryInChild(const std::function<bool()>& step);

}  // namespace nightbench
