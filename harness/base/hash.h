#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace nightbench {

// XXH3 as 16 hexadecimal digits. It tells contents apart; it is no defence against forgery.
std::string HashText(std::string_view text);

// The same hash of a file's contents. Throws HarnessError if the file cannot be read.
std::string HashFile(const std::filesystem::path& path);

}  // namespace nightbench
