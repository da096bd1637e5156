#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace nightbench::worker {

// Runs `work`. If `wanted`, and the hardware has a counter to spare, returns the instructions that
// this thread retired meanwhile in user space. Callgrind is told to count this function by name.
std::optional<int64_t> CountInstructions(bool wanted, const std::function<void()>& work);

}  // namespace nightbench::worker
