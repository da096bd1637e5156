#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace nightbench {

inline constexpr int kMaxJsonDepth = 32;

// A file that a person types may hold comments, and a key that it repeats is a mistake.
enum class JsonAuthor { kProgram, kPerson };

// JSON from outside, in time and memory that are linear in its size. Throws std::invalid_argument,
// which quotes no value, as that may be a secret.
nlohmann::json ParseJson(std::string_view text, JsonAuthor author = JsonAuthor::kProgram);

}  // namespace nightbench
