#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

namespace nightbench {

// The hash of a file's contents, read again only when the file has changed; nothing if it is gone.
std::optional<std::string> CurrentHash(const std::filesystem::path& path);

// These carry what CurrentHash has learnt from one process to the next, in the file `memo`.
void RecallHashes(const std::filesystem::path& memo);
void AppendNewHashes(const std::filesystem::path& memo);
void KeepOnlyHashes(const std::filesystem::path& memo, const std::set<std::string>& hashes);

}  // namespace nightbench
