#pragma once

#include <filesystem>
#include <string>

namespace nightbench {

// Each is empty if the file has none, or is not a 64-bit ELF file.
struct ElfNames {
  std::string interpreter;  // The dynamic loader that a program asks for.
  std::string soname;       // The name by which programs ask for a library.
};

bool IsElf(const std::filesystem::path& path);
ElfNames ReadElfNames(const std::filesystem::path& path);

}  // namespace nightbench
