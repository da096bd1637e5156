#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

// Each target defines this. libFuzzer calls it, or else replay.cc does. A target catches only the
// errors that its reader promises, so that any other ends the process.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace nightbench::fuzz {

inline std::string_view AsBytes(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

inline void Expect(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "this does not hold: %s\n", property);
  std::abort();
}

// How often a reader took its input. A replay requires it of each seed.
inline int accepted = 0;

// Runs `read`, and returns whether it took its input.
template <class Refusal, class Reader>
bool Accepts(Reader read) {
  try {
    read();
    return true;
  } catch (const Refusal& refusal) {
    Expect(*refusal.what() != '\0', "a refusal gives a reason");
    return false;
  }
}

// For readers that take a path. The file is in a folder of this process's own.
inline std::filesystem::path AsFile(std::string_view bytes, const char* name) {
  static const struct Folder {
    Folder() { Expect(mkdtemp(path.data()) != nullptr, "there is a temporary folder"); }
    ~Folder() { std::filesystem::remove_all(path); }
    std::string path = std::filesystem::temp_directory_path() / "nightbench-fuzz-XXXXXX";
  } folder;
  std::filesystem::path path = std::filesystem::path(folder.path) / name;
  std::filesystem::remove(path);  // Truncating would make some file systems flush.
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

}  // namespace nightbench::fuzz
