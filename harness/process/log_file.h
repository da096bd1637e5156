#pragma once

#include <filesystem>
#include <string_view>

namespace nightbench {

inline constexpr size_t kMaxLogBytes = size_t{2} << 20;

// A log that would grow past its limit keeps its start and its end. A failure to write is ignored.
void AppendToLog(const std::filesystem::path& log, std::string_view text);

}  // namespace nightbench
